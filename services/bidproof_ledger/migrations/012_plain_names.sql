ALTER TABLE tasks RENAME COLUMN shunned TO gave_back;
