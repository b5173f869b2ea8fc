"""Small checkpoints that Transformers builds and saves, and its answers for them."""

import functools
import io
import json
import random
import shutil

import numpy as np
import sentencepiece
import tokenizers
import torch
import transformers

from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.torch.backend import TorchBackend

SENTENCES = ["the red house is near the sea", "dort steht ein altes haus", "a lion rests"]
BACKENDS = {
    "torch": lambda folder: TorchBackend(folder),
    "native": lambda folder: NativeBackend(folder, precision="float32", threads=1),
}
_SIZES = {
    "d_model": 24, "encoder_layers": 2, "decoder_layers": 3, "encoder_ffn_dim": 40, "decoder_ffn_dim": 28,
    "encoder_attention_heads": 3, "decoder_attention_heads": 3, "max_position_embeddings": 80,
}  # fmt: skip


def _words(seed):
    generator = random.Random(seed)
    return ["".join(generator.choices("etaoinshrdlu", k=generator.randint(1, 6))) for _ in range(600)]


@functools.cache
def _pieces(seed, **ids):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_words(seed)), model_writer=model, vocab_size=60, minloglevel=2, **ids
    )
    return model.getvalue()


def _save(model, path):
    """With no weight left at 0 or 1, where a wrong mapping could hide."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in dict(model.named_parameters()).items():
            if tensor.requires_grad:
                noise = torch.randn(tensor.shape, generator=generator)
                gain = "norm" in name and name.endswith("weight")
                tensor.copy_(noise * tensor.shape[1] ** -0.5 if tensor.ndim == 2 else 0.1 * noise + gain)
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(generator=generator)
    model.save_pretrained(path)
    return path


def _marian_ids(models, tags):
    """As in OPUS-MT, the ids are not SentencePiece's."""
    processors = [sentencepiece.SentencePieceProcessor(model_proto=model) for model in models]
    pieces = sorted({each.id_to_piece(i) for each in processors for i in range(3, each.get_piece_size())})
    return {piece: index for index, piece in enumerate(["</s>", "<unk>", *pieces, *tags, "<pad>"])}


def marian_with_real_files(path, files):
    """The settings and vocabulary of a real OPUS-MT model, around small random weights."""
    shutil.copytree(files, path, copy_function=shutil.copyfile)
    path.chmod(0o755)
    config = transformers.MarianConfig.from_pretrained(path, **_SIZES)
    return _save(transformers.MarianMTModel(config), path)


def marian(path, tags=(), separate=False, languages=("en", "de")):
    path.mkdir(parents=True)
    source, target = _pieces(1), _pieces(2)
    (path / "source.spm").write_bytes(source)
    (path / "target.spm").write_bytes(target)
    ids = target_ids = _marian_ids([source, target], tags)
    if separate:
        target_ids = {piece: (index + 5) % (len(ids) - 1) for piece, index in ids.items()}
        target_ids |= {"<pad>": ids["<pad>"], "</s>": 0, list(ids)[-6]: 5, "one more": len(ids)}
        (path / "target_vocab.json").write_text(json.dumps(target_ids))
    (path / "vocab.json").write_text(json.dumps(ids))
    settings = {"source_lang": languages[0], "target_lang": languages[1], "separate_vocabs": separate}
    (path / "tokenizer_config.json").write_text(json.dumps(settings))
    config = transformers.MarianConfig(
        vocab_size=len(ids), decoder_vocab_size=len(target_ids), pad_token_id=ids["<pad>"],
        decoder_start_token_id=ids["<pad>"], eos_token_id=0, scale_embedding=True,
        activation_function="swish", share_encoder_decoder_embeddings=not separate, **_SIZES,
    )  # fmt: skip
    return _save(transformers.MarianMTModel(config), path)


def bart(path):
    path.mkdir(parents=True)
    pieces = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces.train_from_iterator([" ".join(_words(3))], 300, show_progress=False, special_tokens=special)
    pieces.save_model(str(path))
    transformers.BartTokenizer.from_pretrained(path).save_pretrained(path)
    model = transformers.BartForConditionalGeneration(
        transformers.BartConfig(vocab_size=300, prefix=" ", **_SIZES)
    )
    model.generation_config.forced_bos_token_id = 0
    return _save(model, path)


def t5(path, **settings):
    path.mkdir(parents=True)
    (path / "spiece.model").write_bytes(_pieces(4, pad_id=0, eos_id=1, unk_id=2, bos_id=-1))
    config = transformers.T5Config(
        vocab_size=64, d_model=24, d_kv=5, d_ff=40, num_layers=3, num_decoder_layers=2, num_heads=3,
        relative_attention_num_buckets=8, relative_attention_max_distance=12, decoder_start_token_id=0,
        **settings,
    )  # fmt: skip
    return _save(transformers.T5ForConditionalGeneration(config), path)


MADLAD_TAGS = (
    "<2af>",
    "<2de>",
    "<2en>",
    "<2hi_Latn>",
    "<2hi>",
    "<2zh>",
    "<2zh_Hant>",
    "<2Cyrl>",
    "<2translate>",
)


def madlad(path, **sizes):
    """With its special tokens in MADLAD-400's order, and its untied, gated layers."""
    path.mkdir(parents=True)
    (path / "spiece.model").write_bytes(_pieces(7, user_defined_symbols=",".join(MADLAD_TAGS)))
    sizes = {"d_model": 24, "d_kv": 5, "d_ff": 40, "num_layers": 2, "num_heads": 3} | sizes
    config = transformers.T5Config(
        vocab_size=60, feed_forward_proj="gated-gelu", tie_word_embeddings=False,
        decoder_start_token_id=0, pad_token_id=1, eos_token_id=2, **sizes,
    )  # fmt: skip
    return _save(transformers.T5ForConditionalGeneration(config), path)


def _m2m_model(path, size):
    config = transformers.M2M100Config(
        vocab_size=size, encoder_layerdrop=0.0, decoder_layerdrop=0.0, **_SIZES
    )
    return _save(transformers.M2M100ForConditionalGeneration(config), path)


def m2m(path):
    path.mkdir(parents=True)
    (path / "sentencepiece.bpe.model").write_bytes(_pieces(5))
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *list(_marian_ids([_pieces(5)], ()))[2:-1]]
    (path / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    files = (str(path / name) for name in ("vocab.json", "sentencepiece.bpe.model"))
    transformers.M2M100Tokenizer(*files).save_pretrained(path)
    return _m2m_model(path, len(pieces) + 108)


def nllb(path, **settings):
    path.mkdir(parents=True)
    pieces = tokenizers.SentencePieceBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces.train_from_iterator(_words(6), 80, show_progress=False, special_tokens=special)
    model = json.loads(pieces.to_str())["model"]
    tokeniser = transformers.NllbTokenizer(model["vocab"], [*map(tuple, model["merges"])], **settings)
    tokeniser.save_pretrained(path)
    return _m2m_model(path, len(tokeniser) + 2)


def load(name):
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32).eval()


def their_logits(model, source, target):
    inputs = [model.generation_config.decoder_start_token_id, *target[:-1]]
    with torch.no_grad():
        return model(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([inputs])).logits[0]


def ids_of(folder, source, target):
    tokens, vocabulary = folder.config.tokens, folder.vocabulary
    prompt = vocabulary.encode(folder.config.directions[0].prompt)
    return (
        [*tokens.source_prefix, *prompt, *vocabulary.encode(source), tokens.end],
        [*tokens.target_prefix, *vocabulary.encode_target(target), tokens.end],
    )


def relative_error(folder, backend, model, source, target):
    """The largest error of a logit at any step, as a share of the largest logit.

    Back ends give log-probabilities, so the logits are compared after the same shift.
    """
    allowed = np.setdiff1d(np.arange(folder.config.architecture.vocab_size), folder.config.tokens.banned)
    logits = their_logits(model, source, target)[:, allowed].double()
    # Of a large vocabulary, a spread of tokens and every step's best. The shift depends on all of them.
    compared = np.union1d(np.arange(0, len(allowed), 1 + len(allowed) // 1000), logits.topk(5).indices)
    engine = BACKENDS[backend](folder)
    slots, rows, wanted = engine.encode([source]), [], {0: allowed[compared].tolist()}
    for step, token in enumerate([folder.config.tokens.start, *target[:-1]]):
        (candidates,) = engine.step(slots, [0 if step else -1], [token], [1], wanted)
        rows.append([log_prob for log_prob, _ in candidates[1:]])
    return float((torch.tensor(rows) - logits.log_softmax(-1)[:, compared]).abs().max() / logits.abs().max())
