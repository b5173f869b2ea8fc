"""The paper's model in PyTorch. Section numbers are the paper's.

Read `transformer` (§3.1, §3.3, §3.4, §5.4), then `attention` (§3.2) and `positions` (§3.5). They are the
whole model. `fast` computes the same from the same weights, for training and searching. `ssru` is a later
decoder's, and can be skipped.
"""
