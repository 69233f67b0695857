-- Under compare.by_field, the pointers of the fields that a dispute is about.
ALTER TABLE tasks ADD COLUMN contested_fields json NOT NULL DEFAULT '[]';
