"""The OPUS-MT models that exist on the Hugging Face hub, by language pair."""

import functools
import itertools
from collections.abc import Iterator

from dragoman.model_store.sources import Offer

# Rows of "sources > targets", each pair with a model named opus-mt-SOURCE-TARGET. The pairs are those that
# EasyNMT lists, without the language groups.
_NAMED_FOR_THEIR_PAIR = """
en > af ar az bcl bem bg bi bzs ca ceb chk crs cs cy da de ee efi el eo es et eu fi fj fr ga gaa gil gl guw gv
    ha he hi hil ho ht hu hy id ig ilo is iso it kg kj kqn kwn kwy lg ln loz lu lua lue lun luo lus mfe mg mh
    mk ml mos mr mt ng niu nl nso ny nyk om pag pap pis pon rn rnd ro ru rw sg sk sm sn sq ss st sv sw swc tdt
    ti tiv tl tll tn to toi tpi ts tvl tw ty uk umb ur vi xh zh;
de > af ar ase bcl bg bi bzs ca crs cs da ee efi el en eo es et eu fi fj fr gaa gil guw ha he hil ho hr ht hu
    ig ilo is iso it kg ln loz lt lua ms mt niu nl no nso ny pag pap pis pl pon tl uk vi;
es > aed af ar ase bcl bg bi bzs ca ceb crs cs csg csn da de ee efi el en eo et eu fi fj fr gaa gil gl guw ha
    he hil ho hr ht id ig ilo is iso it kg ln loz lt lua lus mfs mk mt niu nl no nso ny pag pap pis pl pon prl
    rn ro ru rw sg sl sm sn srn st swc tl tll tn to tpi tvl tw ty tzo uk ve vi war wls xh yo yua zai;
fi > af bcl bem bg bzs ceb crs cs de ee efi el en eo es et fj fr fse gaa gil guw ha he hil ho hr ht hu id ig
    ilo is iso it kg kqn lg ln lu lua lue lus lv mfe mg mh mk mos mt niu nl no nso ny pag pap pis pon ro ru rw
    sg sk sl sm sn sq srn st sv sw swc tiv tll tn to toi tpi tr ts tvl tw ty uk ve war wls xh yap yo zne;
fr > af ar ase bcl bem bg bi bzs ca ceb crs de ee efi el en eo es fj gaa gil guw ha he hil ho hr ht hu id ig
    ilo iso kg kqn kwy lg ln loz lu lua lue lus mfe mh mos ms mt niu no nso ny pag pap pis pl pon rnd ro ru rw
    sg sk sl sm sn srn st sv swc tiv tl tll tn to tpi ts tum tvl tw ty uk ve vi war wls xh yap yo zne;
sv > af ase bcl bem bg bi bzs ceb chk crs cs ee efi el en eo es et fi fj fr gaa gil guw ha he hil ho hr ht hu
    id ig ilo is iso kg kqn kwy lg ln lu lua lue lus lv mfe mh mos mt niu nl no nso ny pag pap pis pon rnd ro
    ru rw sg sk sl sm sn sq srn st swc th tiv tll tn to toi tpi ts tum tvl tw ty uk umb ve war wls xh yap yo
    zne;
af ar ase az bcl bem bg bi bn bzs ca ceb chk crs cs cy da ee efi eo et eu fj ga gaa gil gl guw gv ha hi hil ho
    ht hu hy id ig ilo is iso it ja ka kab kg kj kl ko kqn kwn kwy lg ln loz lu lua lue lun luo lus lv mfe mg
    mh mk ml mos mr mt ng niu nl nso ny nyk om pa pag pap pis pl pon rn rnd ru rw sg sk sm sn sq srn ss st swc
    th ti tiv tl tll tn to toi tpi tr ts tum tvl uk umb ur ve vi wa wal war wls xh yap yo zh > en;
af ar ase bcl bg ca crs cs da ee efi eo et eu gaa guw he hil hu ig ilo is it ja ko ln loz lt ms niu no nso ny
    pag pap pl rn tl uk vi zh > de;
aed af ar ase az bcl be bem bg bi bzs ca ceb chk crs csg csn da ee eo et eu gaa gil gl guw ha he hr ht id ig
    ilo is iso it ja kg ko kqn lg ln loz lt lu lua lue lus lv mfe mfs mg mh mk mt niu nl no nso ny pag pap pis
    pl pon prl rn ru rw sg sk sl sm sn sq srn ssp st swc tl tll tn to toi tr ts tum tvl tw ty tzo uk ve vi vsl
    war xh yo zai zne > es;
af bcl bem bg bzs ceb crs cs da ee efi el eo et fse gaa gil guw ha he hil hr ht hu id ig ilo is iso ja ko lg
    loz lu lua lue lus lv mh mk mt niu nl no nso pag pap pis pon ro ru sg sk sl st swc tll toi ts tvl tw ty uk
    war yo zh zne > fi;
af ar ase bcl bem bg bi bzs ca ceb chk crs cs da ee efi el eo et fj gaa gil guw ha he hr ht hu id ig is iso it
    ja kg ko kqn kwy lg ln loz lt lu lua lue lus lv mk ms mt niu nl no nso pap pis pl pon rn rnd ro ru rw sg
    sk sl sm sn srn st swc th tiv tll tn to toi tr ts tum tvl tw ty uk vi war wls xh yap yo zne > fr;
af am ase bcl bem bg bi bzs ceb chk crs cs ee efi el eo et gaa gil guw ha he hr ht hu id ig ilo is iso it ja
    kg ko kqn kwy lg loz lt lu lua lue lus lv mt niu nl no nso pag pis pl pon rnd ro ru rw sg sk sl sn sq srn
    st swc tiv tll tn to toi tpi tr ts tum tvl tw ty uk war wls xh yap yo zh zne > sv;
af > eo nl ru; ar > el eo he it pl ru tr; az > tr; bg > eo it ru tr uk; ca > it nl pt uk; cs > eo uk;
da > eo no ru; el > ar eo; eo > af bg cs da el he hu it nl pl pt ro ru; et eu hy ka lv rn > ru; gl tl > pt;
he > ar eo it ru uk; hi > ur; hu > eo uk; is > eo it; it > ar bg ca eo is lt ms uk vi;
ja > ar bg da he hu it ms nl pl pt ru tr vi; ko > hu ru; lt > eo it pl ru tr; ms > it; nl > af ca eo no uk;
no > da nl pl ru uk; pl > ar eo lt no uk; pt > ca eo gl tl uk; ro > eo;
ru > af ar bg da eo et eu he hy lt lv no sl uk vi; sl > ru uk; tr > ar az eo lt uk;
uk > bg ca cs he hu it nl no pl pt ru sl tr; vi > eo it ru; zh > bg he it ms nl uk vi
"""

# What English needs beyond those. opus-mt-tc-big-en-ko is left out: its users report nonsense from it.
# So is opus-mt-en-dra, which scores 5 to 9 BLEU.
_NAMED_OTHERWISE = {
    "opus-mt-en-zh": "en > zh-Hant",
    "opus-mt-zh-en": "zh-Hant > en",
    "opus-mt-tc-big-en-lt": "en > lt",
    "opus-mt-tc-big-en-lv": "en > lv",
    "opus-mt-tc-big-en-pt": "en > pt",
    "opus-mt-tc-big-en-tr": "en > tr",
    "opus-mt-tc-big-el-en": "el > en",
    "opus-mt-tc-big-he-en": "he > en",
    "opus-mt-tc-big-lt-en": "lt > en",
    "opus-tatoeba-en-ja": "en > ja",
    "opus-mt-ROMANCE-en": "pt ro > en",
    "opus-mt-en-sla": "en > bs hr pl sl sr sr-Latn",
    "opus-mt-sla-en": "bs hr sl sr sr-Latn > en",
    "opus-mt-en-gmq": "en > nb",
    "opus-mt-gmq-en": "nb nn > en",
    "opus-mt-dra-en": "kn ta te > en",
    "opus-mt-en-inc": "en > bn gu",
}

OPUS = "Helsinki-NLP/"
"""What their names begin with."""


@functools.cache
def opus_offers() -> tuple[Offer, ...]:
    regular = (Offer(f"{OPUS}opus-mt-{'-'.join(pair)}", *pair) for pair in _pairs(_NAMED_FOR_THEIR_PAIR))
    others = (Offer(OPUS + name, *pair) for name, rows in _NAMED_OTHERWISE.items() for pair in _pairs(rows))
    return (*regular, *others)


def _pairs(rows: str) -> Iterator[tuple[str, str]]:
    for row in rows.split(";"):
        sources, targets = row.split(">")
        yield from itertools.product(sources.split(), targets.split())
