"""Random schemas of every draft, and random values, from so few parts that they often meet."""

DRAFTS = {
    4: "http://json-schema.org/draft-04/schema#",
    6: "http://json-schema.org/draft-06/schema#",
    7: "http://json-schema.org/draft-07/schema#",
    2019: "https://json-schema.org/draft/2019-09/schema",
    2020: "https://json-schema.org/draft/2020-12/schema",
}
NAMES = ["a", "b", "ab"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
SCALARS = [None, True, False, 0, 1, 1.0, 2, -1, 0.3, 1.5, 2**70, "", "a", "b", "é1", "2020-01-01"]


def random_value(random, depth=3):
    kind = random.randrange(4) if depth else 0
    if kind < 2:
        return random.choice(SCALARS)
    names = random.sample(NAMES, random.randrange(4))
    members = {name: random_value(random, depth - 1) for name in names}
    return members if kind == 2 else list(members.values())


def random_schema(random):
    draft = random.choice([*DRAFTS, 2020])

    def schema(depth, targets):
        """`targets` are those that it can refer to without a circle on one value."""
        if depth == 0 or random.random() < 0.1:
            plain = [{}, {"type": random.choice(TYPES)}, {"enum": [random.choice(NAMES)]}]
            references = [{"$ref": target} for target in targets]
            return random.choice(plain + references + [True, False] * (draft > 4))

        def beside():
            return schema(depth - 1, targets)

        def within():
            return schema(depth - 1, ["#", "#/definitions/d"])

        def some(make):
            return [make() for _ in range(random.randint(1, 3))]

        def union():
            """Choices that a property or an item tells apart."""
            tags = [{"enum": [tag]} for tag in random.sample([0, 1, 2.0, True, "a", "b"], 3)]
            shapes = [
                lambda tag: {"properties": {"a": tag, "b": within()}},
                lambda tag: {"prefixItems" if draft == 2020 else "items": [tag, within()]},
                lambda tag: {"required": names(), "additionalProperties": within()},
            ]
            return [*map(random.choice(shapes), tags), *some(beside)[2:]]

        def names():
            return random.sample(NAMES, random.randint(1, 2))

        keywords = {
            "type": lambda: random.sample(TYPES, 3),
            "const": lambda: random_value(random, 1),
            "enum": lambda: [random_value(random, 1), "other"],
            "multipleOf": lambda: random.choice([2, 0.1, 0.5]),
            "pattern": lambda: random.choice(["^a", r"\d$"]),
            "format": lambda: "date",
            "uniqueItems": lambda: True,
            "required": names,
            "properties": lambda: {name: within() for name in names()},
            "patternProperties": lambda: {random.choice(["^a", "b"]): within()},
            "dependencies": lambda: {"a": names()},
            "dependentRequired": lambda: {"b": names()},
            "dependentSchemas": lambda: {"a": beside()},
            "prefixItems": lambda: some(within),
            "items": lambda: some(within) if draft < 2020 and random.random() < 0.5 else within(),
        }
        counts = ["Length", "Items", "Properties", "Contains", "imum"]
        for name in (end + count for end in ("min", "max") for count in counts):
            keywords[name] = lambda: random.randrange(3)
        for name in ("exclusiveMinimum", "exclusiveMaximum") if draft > 4 else ():
            keywords[name] = lambda: random.randrange(3)
        keywords |= dict.fromkeys(["not", "if", "then", "else"], beside)
        keywords |= dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: some(beside))
        keywords |= dict.fromkeys(["additionalProperties", "additionalItems", "contains"], within)
        keywords |= dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], within)
        keywords["propertyNames"] = within
        keywords[random.choice(["anyOf", "oneOf"])] = union
        return {name: keywords[name]() for name in random.sample(sorted(keywords), 5)}

    root = schema(3, ["#/definitions/d"])
    root = root if isinstance(root, dict) else {"allOf": [root]}
    return {"$schema": DRAFTS[draft], "definitions": {"d": schema(2, [])}, **root}
