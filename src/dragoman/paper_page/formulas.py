"""Each step's formula as an `Architecture` computes it, in MathML. The default one gives the paper's."""

import html
import re

from dragoman.architecture import Architecture

_ACTIVATIONS = {
    "relu": "max ( 0 , {} )",
    "gelu": "GELU ( {} )",
    "gelu_tanh": "GELU ( {} )",
    "swish": "swish ( {} )",
}


def formulas(a: Architecture) -> dict[str, list[str]]:
    """For each step, one `<math>` element a line."""
    lines = {
        "embedding": [_embedding(a)],
        "positions": _positions(a),
        "attention": [f"Attention ( Q , K , V ) = softmax [ {_scores(a)} ] V"],
        "heads": [
            _head("x", "x"),
            "MultiHead ( x ) = Concat ( head_1 , … , head_h ) sup{ W }{ O }",
        ],
        "residual": [_residual(a)],
        "feed_forward": [_feed_forward(a)],
        "mask": _mask(a),
        "cross": [_head("y", "z")],
        "output": [_output(a)],
        "beam": ["score = frac{ log P }{ sup{ [ frac{ 5 + length }{ 6 } ] }{ α } }"],
        "rate": [
            "rate = subsup{ d }{ model }{ −0.5 } · min ( sup{ step }{ −0.5 } , step · sup{ warmup }{ −1.5 } )"
        ],
        "smoothing": [
            "wanted_k = ( 1 − ε ) · 1_right + frac{ ε }{ n }",
            "loss = − ∑_k wanted_k · log P_k",
        ],
    }
    return {step: [mathml(line) for line in own] for step, own in lines.items()}


def _embedding(a: Architecture) -> str:
    total = "E_id · sqrt{ d_model }" if a.scale_embeddings else "E_id"
    if a.positions not in ("rotary", "relative", "none"):
        total += " + PE ( p )"
    return f"x = {_norm(a)} ( {total} )" if a.embedding_norm else f"x = {total}"


def _positions(a: Architecture) -> list[str]:
    angle = "frac{ p }{ sup{ 10000 }{ 2 i / d_model } }"
    if a.positions == "sinusoidal_marian":
        position = f"p + {a.first_position}" if a.first_position else "p"
        angle = f"frac{{ {position} }}{{ sup{{ 10000 }}{{ i / ( d_model / 2 − 1 ) }} }}"
    if a.positions.startswith("sinusoidal"):
        sine, cosine = ("2 i", "2 i + 1") if a.positions == "sinusoidal" else ("i", "i + d_model / 2")
        return [f"PE ( p , {sine} ) = sin [ {angle} ]", f"PE ( p , {cosine} ) = cos [ {angle} ]"]
    return {
        "learned": ["PE ( p ) = P_p"],
        "relative": ["B_ij = b ( bucket ( j − i ) )"],
        "rotary": ["angle ( p , i ) = frac{ p }{ sup{ 10000 }{ 2 i / d_k } }"],
        "none": ["PE ( p ) = 0"],
    }[a.positions]


def _scores(a: Architecture) -> str:
    product = "turn ( Q ) sup{ turn ( K ) }{ T }" if a.positions == "rotary" else "Q sup{ K }{ T }"
    scores = f"frac{{ {product} }}{{ sqrt{{ d_k }} }}" if a.scale_attention else product
    return f"{scores} + B" if a.positions == "relative" else scores


def _head(x: str, context: str) -> str:
    inputs = zip((x, context, context), "QKV", strict=True)
    projected = " , ".join(f"{each} subsup{{ W }}{{ i }}{{ {role} }}" for each, role in inputs)
    return f"head_i = Attention ( {projected} )"


def _norm(a: Architecture) -> str:
    return "LayerNorm" if a.norm == "layer" else "RMSNorm"


def _residual(a: Architecture) -> str:
    if a.norm_place == "post":
        return f"{_norm(a)} ( x + Sublayer ( x ) )"
    return f"x + Sublayer ( {_norm(a)} ( x ) )"


def _feed_forward(a: Architecture) -> str:
    def bias(name: str) -> str:
        return f" + b_{name}" if a.feed_forward_bias else ""

    inner, activation = f"x W_1{bias('1')}", _ACTIVATIONS[a.activation]
    hidden = activation.format(inner)
    if a.gated:
        hidden = f"( {activation.format('x W_g' + bias('g'))} ⊙ ( {inner} ) )"
    return f"FFN ( x ) = {hidden} W_2{bias('2')}"


def _mask(a: Architecture) -> list[str]:
    if a.ssru:
        return [
            "f_t = σ ( y_t W_f + b_f )",
            "c_t = f_t ⊙ c_t−1 + ( 1 − f_t ) ⊙ y_t W",
            "SSRU ( y_t ) = max ( 0 , c_t )",
        ]
    return [f'score_ij = −∞ "if" j > i "or" j < i − {a.window}' if a.window else 'score_ij = −∞ "if" j > i']


def _output(a: Architecture) -> str:
    matrix = "sup{ E }{ T }" if a.tied_output else "W_out"
    logits = f"y {matrix} + b" if a.output_bias else f"y {matrix}"
    if a.scale_output:
        logits = f"frac{{ y }}{{ sqrt{{ d_model }} }}{logits.removeprefix('y')}"
    return f"P = softmax [ {logits} ]"


def mathml(formula: str) -> str:
    """From words with spaces between them.

    `frac{ a }{ b }` is `<mfrac>` with two children, and so for any element. `x_i` has a subscript, square
    brackets are round ones that grow, and a word in quotation marks is text.
    """
    parts: list[str] = []
    opened: list[str] = []
    for word in formula.split():
        if word == "}{":
            parts.append("</mrow><mrow>")
        elif word == "}":
            parts.append(f"</mrow></{opened.pop()}>")
        elif word.endswith("{"):
            opened.append(f"m{word[:-1]}")
            parts.append(f"<{opened[-1]}><mrow>")
        elif word in ("[", "]"):
            parts.append("<mrow><mo>(</mo>" if word == "[" else "<mo>)</mo></mrow>")
        else:
            parts.append(_symbol(word))
    return f'<math display="block">{"".join(parts)}</math>'


def _symbol(word: str) -> str:
    base, _, index = word.partition("_")
    if index:
        return f"<msub>{_symbol(base)}<mrow>{''.join(map(_symbol, re.split('(−)', index)))}</mrow></msub>"
    if word.startswith('"'):
        return f"<mtext>&ensp;{word[1:-1]}&ensp;</mtext>"
    if word == "log":
        return '<mo lspace="0" rspace="0.2em">log</mo>'
    if word.isalpha():
        return f"<mi>{word}</mi>"
    if re.fullmatch(r"−?[\d.∞]+", word):
        return f"<mn>{word}</mn>"
    return f'<mo stretchy="false">{html.escape(word)}</mo>'
