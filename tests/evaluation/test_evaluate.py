import json
import math
import random
import subprocess
import sys
import tracemalloc
import warnings

import pytest
import sacrebleu
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest
from support.models import random_model

from dragoman import DragomanError, DragomanWarning, Translator, evaluate
from dragoman.cli.main import main
from dragoman.evaluation.metrics import bleu, chrf_variants


def system(error_rate, seed):
    generator = random.Random(seed)
    return [
        " ".join("wrong" if generator.random() < error_rate else f"w{line}{word}" for word in range(12))
        for line in range(60)
    ]


def test_bleu_follows_its_formula():
    result = evaluate(["a b c d x"], ["a b c d e f"])
    assert result.bleu == pytest.approx(100 * math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)
    assert "tok:13a" in result.signatures["bleu"] and "nc:6" in result.signatures["chrf"]


@pytest.mark.slow
def test_compound_splitting_gives_credit_for_half_a_compound():
    result = evaluate(["Das US-Heer ist da."], ["Das UN-Heer ist da."], language="de", compound_split=True)
    # Seven tokens, of which the second is wrong.
    assert result.compound_split_bleu == pytest.approx(100 * (6 / 7 * 4 / 6 * 3 / 5 * 2 / 4) ** 0.25)
    assert "the paper's; not comparable" in str(result)


def test_the_lower_cased_measure_ignores_case_and_the_kind_of_quotes():
    result = evaluate(
        ['ein HUND sagt "wau" dazu.'], ["Ein Hund sagt „wau“ dazu."], language="de", lowercase=True
    )
    assert result.lowercase_bleu == pytest.approx(100) and result.bleu < 20


def test_scripts_without_spaces_and_decomposed_accents():
    assert evaluate(["我喜欢这只猫"], ["我喜欢这只狗"], language="zh-CN").bleu > 70
    assert evaluate(["U\u0308ber alle vier Berge"], ["Über alle vier Berge"]).chrf == 100


@pytest.mark.slow
def test_the_paired_test_tells_a_real_gain_from_chance():
    references, ours = system(0, 0), system(0.2, 1)
    better, alike, same = (
        evaluate(ours, references, baseline=other).comparison
        for other in (system(0.4, 2), system(0.2, 3), ours)
    )
    assert better.bleu.gain > 0 and max(better.bleu.p_value, better.chrf.p_value) < 0.01
    assert better.bleu.baseline == pytest.approx(evaluate(system(0.4, 2), references).bleu, abs=1e-4)
    assert alike.bleu.p_value > 0.05
    assert (same.bleu.gain, same.bleu.p_value) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((["a"], []), {}),
        (([], []), {}),
        (("a", "a"), {}),
        ((["a"], ["a"]), {"lowercase": True}),
        ((["a"], [["a", "b"]]), {}),
        ((["a"], [["a"], "a"]), {}),
        ((["a"], [[None], [None]]), {}),
        (([None], ["a"]), {}),
    ],
)
def test_mistakes_in_python_are_refused(arguments, options):
    with pytest.raises(DragomanError):
        evaluate(*arguments, **options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in {"ref.de": system(0, 0), "ours": system(0.2, 1), "short": ["a"], "empty": []}.items():
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    return tmp_path


def test_an_existing_output_scores_as_in_sacrebleus_own_command(files, capsys):
    command = [sys.executable, "-m", "sacrebleu", "ref.de", "-i", "ours", "-m", "bleu", "chrf", "-w", "4"]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    (files / "ours").write_text((files / "ours").read_text(), "utf-16", newline="\r\n")
    flags = ["--translated", "--json", "--compound-split", "--baseline", "ref.de"]
    assert main(["evaluate", "ours", "ref.de", *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    for name, score in zip(("bleu", "chrf"), theirs, strict=True):
        assert (round(result[name], 4), result["signatures"][name]) == (score["score"], score["signature"])
    assert "moses-de" in result["signatures"]["compound_split_bleu"]
    assert result["comparison"]["bleu"]["gain"] == pytest.approx(result["bleu"] - 100, abs=1e-3)


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
def test_a_models_own_translations_score_100(files, capsys):
    sources, model = ["the red house", "", "a lion rests"], random_model(files / "model").path
    translations = "".join(f"{line}\n" for line in Translator(model).translate(sources, beam=1))
    (files / "source").write_text("\n".join(sources))
    (files / "own").write_bytes(translations.encode())
    assert main(["evaluate", "source", "own", "--model", "model", "--beam", "1", "--json", "-o", "kept"]) == 0
    assert json.loads(capsys.readouterr().out)["chrf"] == 100
    assert (files / "kept").read_bytes() == translations.encode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent ref.de", "Cannot read absent"),
        ("short ref.de", "short has 1 lines and ref.de has 60"),
        ("ours ref.de --baseline short", "short has 1 lines"),
        ("ours ref.de short", "short has 1 lines"),
        ("ours ref.de short -o short", "one of the inputs"),
        ("empty empty", "empty is empty"),
        ("ours ref.de -o ref.de", "one of the inputs"),
        ("ours ref.de -o absent/out", "Cannot write"),
        ("ours ours --translated --lowercase", "--to de"),
    ],
)
def test_mistakes_are_reported_before_any_translating(files, capsys, arguments, message):
    assert main(["evaluate", *arguments.split()]) == 1
    assert message in capsys.readouterr().err


def test_chrf_plus_plus_and_the_length_ratio_are_sacrebleus():
    ours, wanted = [line[:-9] for line in system(0.2, 1)], system(0, 0)
    result = evaluate(ours, wanted)
    assert result.chrf_plus_plus == sacrebleu.corpus_chrf(ours, [wanted], word_order=2).score != result.chrf
    assert result.length_ratio == pytest.approx(sacrebleu.corpus_bleu(ours, [wanted]).ratio)


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
def test_a_table_scores_as_its_two_files_do_and_the_search_is_recorded(files, capsys):
    random_model(files / "model")
    (files / "source").write_text("the red house\na lion, resting\n")
    (files / "target").write_text("das rote Haus\nein Löwe\n")
    (files / "table.csv").write_text(
        'id,en,de\n1,the red house,das rote Haus\n2,"a lion, resting","ein\nLöwe"\n'
    )
    results = []
    for names in (["source", "target"], ["table.csv"], ["table.csv", "--columns", "2", "3"]):
        assert main(["evaluate", *names, "--model", "model", "--beam", "2", "--raw", "--json"]) == 0
        results.append(json.loads(capsys.readouterr().out))
    assert results[0] == results[1] == results[2] and results[0]["lines"] == 2
    assert {"model:model", "beam:2", "lenpen:0.6", "text:raw"} < set(results[0]["decoding"].split("|"))


def test_the_papers_measure_takes_all_quotation_marks_for_one():
    ours, wanted = ['Er sagt: "Das geht\'s nicht", und geht...'], ["Er sagt: „Das geht’s nicht“, und geht…"]
    assert evaluate(ours, wanted, language="de", compound_split=True).compound_split_bleu == pytest.approx(
        100
    )


@pytest.mark.parametrize(
    ("reference", "language", "tokeniser"),
    [
        ("我喜欢这只猫，也喜欢 Python 和那只狗", None, "zh"),
        ("我哋今日去邊度食飯呀", "yue", "zh"),
        ("私は毎朝コーヒーを飲みます", None, "char"),
        ("東京都知事選挙", "ja", "char"),
        ("ང་བོད་སྐད་སློབ་སྦྱོང་བྱེད་ཀྱི་ཡོད", "bo", "char"),
        ("ฉันชอบกินข้าวผัดมาก", None, "char"),
        ("watashi wa maiasa kohi o nomimasu", "ja", "13a"),
        ("The city of 北京 is the capital", None, "13a"),
        ("나는 매일 아침 커피를 한 잔 마신다", "ko", "13a"),
    ],
)
def test_the_tokeniser_follows_the_script(reference, language, tokeniser):
    result, metric = evaluate([reference[:-1]], [reference], language=language), BLEU(tokenize=tokeniser)
    assert result.bleu == metric.corpus_score([reference[:-1]], [[reference]]).score > 60
    assert result.signatures["bleu"] == str(metric.get_signature())


def test_several_references_score_as_in_sacrebleu(files, capsys):
    ours, references = system(0.2, 1), [system(0, 0), [line[:-9] for line in system(0.3, 4)]]
    (files / "second").write_text("\n".join(references[1]))
    assert main(["evaluate", "ours", "--translated", "ref.de", "second", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (
        printed["bleu"] == sacrebleu.corpus_bleu(ours, references).score > evaluate(ours, references[0]).bleu
    )

    ours, references = ours * 4, [references[0] * 4, [None, *(references[1] * 4)[1:]]]
    result = evaluate(ours, references)
    for name, metric in {"bleu": BLEU(), "chrf": CHRF(), "chrf_plus_plus": CHRF(word_order=2)}.items():
        assert getattr(result, name) == metric.corpus_score(ours, references).score
        assert result.signatures[name] == str(metric.get_signature())


def test_the_paired_test_is_sacrebleus():
    references, ours, other = [system(0, 0)[:59]], system(0.2, 1)[:59], system(0.2, 3)[:59]
    test = PairedTest([("other", other), ("ours", ours)], {"b": BLEU(), "c": CHRF()}, references, "bs")
    theirs, result = test()[1], evaluate(ours, references, baseline=other).comparison
    assert (result.bleu.p_value, result.chrf.p_value) == (
        theirs["BLEU"][1].p_value,
        theirs["chrF2"][1].p_value,
    )


@pytest.mark.parametrize("line", ["The re@@ port is late", "It is late .", "Well , no", "▁It ▁is ▁la te"])
def test_output_that_is_still_tokenised_gets_a_warning(line):
    with pytest.warns(DragomanWarning, match="detokenize the translations.* 2 of 3 lines, from line 2"):
        evaluate(["Yes.", line, line], ["It is late."] * 3)
    with warnings.catch_warnings(action="error"):
        evaluate([line, *["Quoi ? Non ... vraiment !"] * 9], ["It is late."] * 10)


@pytest.mark.slow
def test_memory_hardly_grows_with_the_lines():
    def peak(lines):
        tracemalloc.start()
        evaluate(lines, lines)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    lines = [line[:9] for line in system(0, 0)]
    assert peak(lines * 12) < 1.5 * peak(lines * 4)


@pytest.mark.parametrize("seed", range(30))
def test_each_line_is_counted_as_sacrebleu_counts_it(seed):
    generator = random.Random(seed)
    alphabet = generator.choice(["ab ", "a b ", "abcdefg .,-\n1&", "a \t\xa0猫\U0010ffff\ud800\0(", " "])
    count = generator.choice([1, 3, 230])

    def lines():
        return ["".join(generator.choices(alphabet, k=generator.randrange(30))) for _ in range(count)]

    ours = lines()
    references = [[generator.choice([line, None]) for line in lines()] for _ in range(seed % 3)] + [lines()]
    scores = [bleu(ours, references), *chrf_variants(ours, references, [0, 2])]
    metrics = [BLEU(tokenize=scores[0].metric.tokenizer_signature, force=True), CHRF(), CHRF(word_order=2)]
    for score, metric in zip(scores, metrics, strict=True):
        assert score.counts.tolist() == metric._extract_corpus_statistics(ours, references)
        assert score.signature == str(metric.get_signature())
