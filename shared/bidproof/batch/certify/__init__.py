"""Certifies a batch, or measures it. All its state is in the ledger, so anyone can go on with it.

`certifier` works out which rows are to be reviewed next. The reviewer is a `reference` agent, or a
person at a `sheet` or in the console. `bidproof.certificates` has the rule and the proof.
"""
