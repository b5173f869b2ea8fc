"""The paper's model in PyTorch. Section numbers are the paper's.

Read `transformer` (§3.1, §3.4), then `attention` (§3.2), `sublayers` (§3.3, §5.4) and `positions` (§3.5).
`packing` and `sight` keep the books: which places hold real tokens, and which of them may see which.
"""
