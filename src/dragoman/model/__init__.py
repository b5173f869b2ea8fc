"""The paper's model in PyTorch. Section numbers are the paper's. Read it in this order:

1. `transformer`: Figure 1, its stacks and layers (§3.1), the feed-forward network (§3.3), embeddings (§3.4),
   dropout and label smoothing (§5.4).
2. `attention`: equation 1, the heads and the masks (§3.2).
3. `positions`: the sinusoids (§3.5), and then later ways.

`a` is always the `Architecture`, whose defaults are the paper's base model. A first reading can skip each
branch that they do not take, and all of `ssru`, which is a later decoder's.

Training and PyTorch's search run these very stacks and layers. What they do differently is in the `Mask` that
they pass in. Where an edit makes that differ from a plain call of the model, they make the plain call.
"""
