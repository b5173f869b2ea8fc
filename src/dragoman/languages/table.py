"""All that text handling knows about particular languages, but for what CLDR gives. To add one, add a row.

Any field may be left out. A list is a string of words in lower case, with `_` for a space inside one. A
model often copies its source's words, and may state no language, so most lists are sought in every text.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

Languages = tuple[str | None, str | None]
"""The source's and the target's."""


class Language(NamedTuple):
    length: float = 1.0
    """The characters that it takes for one of English."""
    quotation_marks: str = "“”"
    spaced_sentences: bool = True
    """Thai has no space between words, but there a space is what ends a sentence."""
    full_width: str = ""
    """The ASCII marks that it writes in their full-width forms. A bracket stands for the pair."""
    letters: str = ""
    """Its small Latin letters beyond ASCII. Other scripts' letters are known by their script."""
    ordinal_indicators: bool = False
    """It writes 1º and 2ª."""
    capital_nouns: bool = False
    one_plural: bool = False
    """All whole numbers above one take the same words around them."""
    vowel_numbers: str = ""
    """The same, but for numbers that begin with these digits: "il 7", but "l'8" and "l'11"."""

    function_words: str = ""
    """They mark a text as a sentence of its language, rather than a name or an acronym."""
    determiners: str = ""
    """Articles and the like, with their contractions, whose form depends on the word after them."""
    linking_words: str = ""
    """The function words after which a word in capitals is emphasised, and not an acronym."""
    short_answers: str = ""
    """Alone and in capitals these are still words, where others as short are acronyms."""
    conjunctions: str = ""
    """An over-long sentence is best divided at a comma before one of these."""
    negations: str = ""
    """An approved pair does not steer a sentence that is like it but for one of these."""
    quotatives: str = ""
    """With these, a sentence goes on after a quotation."""
    clause_openers: str = ""
    """A subtitle breaks well before one of these, and badly after it."""
    phrase_openers: str = ""
    """Prepositions and the like. A subtitle breaks fairly well before one, and badly after it."""
    line_width: int = 42
    """The most characters in a line of a subtitle."""
    reading_speed: int = 17
    """The characters of a subtitle that are read in a second."""
    stems: str = ""
    """Words and stems around the letters that vocabularies tend to lack.

    A stem starts a word, unless a hyphen opens it. A dot closes a whole word. The longest that fits decides.
    """

    noun_plurals: str = ""
    """Rules for a glossary's terms: a pattern for a word's end, `>`, and what replaces it in the plural.

    The first that fits decides. `?` says that the plural cannot be told, or that the word may be a verb.
    """
    noun_genders: str = ""
    """Rules for a glossary's terms: a pattern for a noun's end, `>`, and `m`, `f` or `?`, in order."""
    before_noun: str = ""
    """Words that agree with the noun after them, as `masculine/feminine` or a stem that takes -o and -a."""
    adjectives: str = ""
    """Likewise, common adjectives that may stand on either side. Participles need no entry."""
    first_determiners: str = ""
    """No article comes before these."""
    with_preposition: str = ""
    """The determiners that are joined with a preposition."""
    copulas: str = ""
    """What may stand between a subject and the adjective that is said of it."""
    not_participles: str = ""
    """Words that only look like one."""
    and_words: str = ""
    to_word: str = ""
    """In a source, this word without the next tells that "a" in the translation is no article."""
    definite_article: str = ""
    is_noun_first: bool = False
    """In a term of several words, the noun comes before those that describe it."""
    noun_joints: str = ""
    """Besides the function words, those after which the rest of such a term stays as it is."""

    before_keyword: str = ""
    """After these, a word in capitals is a keyword or a code, and is not translated."""
    before_likely_keyword: str = ""
    """After these it is one if `after_keyword` follows: "Send STOP to quit", but "Send MONEY now"."""
    keyword_joints: str = ""
    """What may stand between those and the keyword."""
    after_keyword: str = ""
    or_word: str = ""
    never_keyword: str = ""
    """Patterns for what is emphasised in such a place: "Reply NOW"."""

    numbers: str = ""
    """`/` parts a word's forms. One without `=` is worth one more than the word before it.

    A word of a text may join several of these, by a joint or without one, and have an ending.
    """
    scales: str = ""
    """The power of ten for which each word stands."""
    number_joints: str = ""
    number_endings: str = ""
    """Patterns for what may follow a number in the same word."""
    minus: str = ""
    """The stems of words that may stand for a minus."""
    afternoon: str = ""
    before_time: str = ""
    after_time: str = ""
    before_decade: str = ""
    after_decade: str = ""
    after_year: str = ""
    """Abbreviations of "year" that would be units without their full stop."""

    units: str = ""
    """Each one's plural, then its other forms, and after `=` its English plural. A final -s may be left out.

    The English row also has the symbols. A pound is one unit, since the word does not tell weight from money.
    """
    durations: str = ""
    """From second to year, each in the singular and the plural. CLDR has them too, but is slow to load."""
    before_unit: str = ""
    """What may stand between a number and its unit."""
    unit_affixes: str = ""
    """Patterns for what may be joined to a unit."""
    per_cent: str = ""


HAN_NUMBERS = "零/〇=0 一 二/两/兩 三 四 五 六 七 八 九"
HAN_SCALES = "十=1 百/백=2 千/천=3 万/萬/만=4 亿/億/억=8 兆/조=12"

LANGUAGES = {
    "en": Language(
        negations="not no never cannot t without",
        noun_plurals=r"""(?:man|child|person|mouse|foot|tooth|ware|data|information|advice|equipment|feedback|[^e]a|f|fe|o|is)>?
            (ss|x|z|ch|sh)>\1es s>? (?<![aeou])y>ies (.)>\1s""",
        one_plural=True,
        clause_openers="""and but or nor because although though while whereas when where which who whose that
            if unless until since whether""",
        phrase_openers="""of in on at to for from with without by into onto about between through during under
            against among as than the my your his its our their""",
        function_words="""a all an and any are as at be by can do for from has have in into is my no not of
            off on or our out t that the this to up was we were will with you your""",
        determiners="a an this these that those",
        to_word="to",
        definite_article="the",
        linking_words="is are be was not",
        short_answers="no",
        conjunctions="and but or while which because",
        before_keyword="""reply txt keyword use_code use_coupon with_code promo_code coupon_code discount_code
            voucher_code""",
        before_likely_keyword="""text texting replying respond answer send sending sms type typing enter
            entering write press code coupon promo voucher command off_with""",
        keyword_joints="with back in is the_word",
        after_keyword="to for if in into at on and when below here anytime",
        or_word="or",
        never_keyword=r"""is are was be not must does do did will can cannot should now today soon here again
            only and to never always still asap wrong valid invalid expired incorrect required it this that
            them (?:every|any|no)thing \w{4,}ly""",
        numbers="""zero/nil/midnight one/first/once/single/a/an two/second/twice/both/double/couple/pair
            three/third four/quarter five/fifth six seven eight/eighth nine/ninth ten/decade eleven
            twelve/twelfth/dozen/noon/midday/midnight thirteen fourteen/fortnight fifteen sixteen seventeen
            eighteen nineteen twenty/twentie thirty/thirtie/half=30 forty/fortie=40 fifty/fiftie/half=50
            sixty/sixtie=60 seventy/seventie=70 eighty/eightie=80 ninety/ninetie=90 hundred/century=100
            january/jan=1 february/feb march/mar april/apr may june/jun july/jul august/aug september/sept/sep
            october/oct november/nov december/dec""",
        scales="""hundred=2 thousand=3 lakh=5 million/millions/mln/mn=6 crore=7 billion/billions/bn=9
            trillion/tn=12""",
        number_joints="and",
        number_endings="th fold s",
        minus="minus negat below",
        afternoon="afternoon evening night noon",
        before_time="at",
        after_time="o'clock hours gmt utc",
        after_decade="s 's",
        durations="second/seconds minute/minutes hour/hours day/days week/weeks month/months year/years",
        units="""feet/foot/ft inches yards/yds miles/mi/mph metres/m/meters kilometres/kms/kph/kmh/kilometers
            centimetres/cm/centimeters millimetres/mm/millimeters acres hectares/ha pounds/lbs/£/gbp/sterling
            ounces/oz kilograms/kgs/kilos grams/g milligrams/mg tonnes/tons/t gallons/gal litres/l/liters
            millilitres/ml/milliliters Fahrenheit/°f Celsius/°c/centigrade kilobytes/kb megabytes/mb
            gigabytes/gb percent/pc/percentage dollars/$/usd/cad/aud euros/€/eur yen/¥/jpy/yuans/cny/rmb
            rupees/₹/inr/rs francs/chf reais/r$/brl""",
        before_unit="of square sq cubic nautical metric us u s degrees degree",
        per_cent="per_cent",
    ),
    "de": Language(
        negations="nicht kein keine keinen nie ohne",
        letters="ßäöü",
        length=1.15,
        quotation_marks="„“",
        capital_nouns=True,
        one_plural=True,
        clause_openers="""und aber oder sondern denn weil dass ob wenn als obwohl während damit nachdem bevor
            wo wie""",
        phrase_openers="in von mit für bei nach aus zu über unter gegen ohne durch zwischen seit um auf an",
        function_words="""als am an auf das dem den der des die ein eine für im in ist mit nicht oder sie und
            von was zu zum""",
        determiners="""das dem den der des die am ans beim im ins vom zum zur ein eine einem einen einer eines
            kein keine keinem keinen keiner keines mein meine meinem meinen meiner meines dein deine deinem
            deinen deiner deines sein seine seinem seinen seiner seines ihr ihre ihrem ihren ihrer ihres unser
            unsere unserem unseren unserer unseres alle allem allen aller alles diese diesem diesen dieser
            dieses jede jedem jeden jeder jedes jene jenem jenen jener jenes welche welchem welchen welcher
            welches""",
        conjunctions="und aber oder weil",
        stems="""ächt ächz äcker äffchen ägäi ägid ägypt äh. ähm. ähn ähr älpler älter älteste ämt änder ängst
            äon äpfel äquat äqui ära. ären. ärger ärm ärz äskul äsop äste ästh ästu äther äthi äthy ätna ätzen
            ätzm ätzu äug äuß äuss äxte öbb. öde ödi ödl ödn öfen öff öfter öger öko öku öl ölterm ömer öre.
            öres örtch örtl öse. ösen. öster östl östr ötzi ötztal özd özi övp. öpnv. übel üben. über übl übr
            übt übung üpp ümi""",
        before_keyword="stichwort kennwort gutscheincode rabattcode aktionscode",
        before_likely_keyword="""antworte antworten sende senden schreibe schreiben tippe tippen gib geben
            code""",
        keyword_joints="sie mit ist lautet das_wort",
        after_keyword="an um für ein zum zur beim",
        or_word="oder",
        never_keyword="ist nicht nie jetzt sofort heute nur bitte alles falsch ungültig abgelaufen",
        numbers="""null/mitternacht ein/eins/erst zwei/beide/doppel drei/dritt vier fünf sechs sieben/siebt
            acht neun zehn/jahrzehnt elf zwölf/dutzend/mittag/mitternacht dreizehn vierzehn fünfzehn sechzehn
            siebzehn achtzehn neunzehn zwanzig dreißig/dreissig=30 vierzig=40 fünfzig/hälfte=50 sechzig=60
            siebzig=70 achtzig=80 neunzig=90 hundert=100""",
        scales="""tausend/tsd=3 million/millionen/mio/mill=6 milliarde/milliarden/mrd=9
            billion/billionen/bio=12""",
        number_joints="und",
        number_endings=r"s?t?e[mnrsl]? (?:mal|fach|jährig|tägig|stündig|köpfig)\w*",
        minus="minus negat unter",
        before_time="um",
        after_time="uhr",
        after_decade="er",
        durations="""Sekunde/Sekunden Minute/Minuten Stunde/Stunden Tag/Tagen/Tage Woche/Wochen
            Monat/Monaten/Monate Jahr/Jahren/Jahre""",
        units="""Fuß/fuss=feet Zoll=inches Yards=yards Meilen/meile/seemeilen=miles Meter/metern=metres
            Kilometer/kilometern/stundenkilometer/stundenkilometern=kilometres
            Zentimeter/zentimetern=centimetres Millimeter/millimetern=millimetres Acres/morgen=acres
            Hektar=hectares Pfund=pounds Unzen/unze=ounces Kilogramm=kilograms Gramm=grams
            Milligramm=milligrams Tonnen=tonnes Gallonen/gallone=gallons Liter/litern=litres
            Milliliter=millilitres Fahrenheit=Fahrenheit Celsius=Celsius Kilobyte=kilobytes Megabyte=megabytes
            Gigabyte=gigabytes Prozent/prozentpunkte/prozentpunkten=percent Dollar=dollars Euro=euros Yen=yen
            Rupien=rupees Franken=francs Reais=reais""",
        before_unit="grad",
        unit_affixes=r"^quadrat ^kubik (?<=prozent)ig\w* (?<=meter)\w+",
    ),
    "fr": Language(
        negations="pas jamais sans",
        noun_plurals=r"""(?<!i)er>? (?:ir|ail|ou|œil|^ciel)>? ([sxz])>\1
            ^(bal|carnaval|festival|récital|pneu|bleu)>\1s (au|eu)>\1x al>aux (.)>\1s""",
        is_noun_first=True,
        noun_joints="à au aux de du des en par pour sans sur",
        letters="àâæçèéêëîïôùûüÿœ",
        length=1.18,
        quotation_marks="«»",
        one_plural=True,
        clause_openers="et mais ou car donc parce que qui dont où quand lorsque si puisque comme",
        phrase_openers="à de en dans sur sous avec sans pour par chez entre vers depuis pendant",
        function_words="""a à as au avec ce dans de des du en est et la le les ne on ou pas pour que sur un
            une vous""",
        determiners="""le la les un une du des au aux ce cet cette ces mon ma mes ton ta tes son sa ses aucun
            aucune quel quelle quels quelles tout toute tous toutes nouveau nouvel nouvelle nouveaux
            nouvelles""",
        conjunctions="et mais",
        stems="""à. ça. çà. âge âgé âme âne âpre ère. ève. être êtes ôte île îlot œuvr œil œuf œcum œd œno œso
            œstr -cœur -sœur bœuf vœu nœud mœurs chœur manœuv -fœt cœl naïf naïv maïs haï héroï -coïnc égoï
            mosaï laïc laïq thaï jamaï taïw taïg cocaï caïd caïm aïe ouï inouï -oïd -oïa païe faïe archaï
            judaï hébraï prosaï voltaï stoï hawaï dubaï saïd aïd ambiguï -caïda -qaïda koweït -altaï noël
            israë aiguë ambiguë exiguë contiguë citroën canoë raphaël michaël joël gaël""",
        before_keyword="répondez réponds mot-clé code_promo",
        before_likely_keyword="envoyez envoie tapez tape saisissez entrez écrivez code",
        keyword_joints="par est le_mot",
        after_keyword="au pour à dans",
        or_word="ou",
        never_keyword=r"est ne pas jamais vite tout faux invalide expiré \w{3,}ment maintenant",
        numbers="""zéro/minuit un/premier/première deux/second/double trois/tiers quatre/quatr/quart
            cinq/cinqu six sept huit neuf/neuv dix/diz/décennie onze/onz douze/douz/midi/minuit treize/treiz
            quatorze/quatorz quinze/quinz seize/seiz vingt=20 trente/trent=30 quarante/quarant=40
            cinquante/cinquant/moitié=50 soixante/soixant=60 quatre-vingt=80 cent=100""",
        scales="mille=3 million/millions=6 milliard/milliards/md/mds=9 billion/billions=12",
        number_joints="et",
        number_endings="ièmes? aines?",
        minus="moins négat",
        before_time="à",
        after_time="heures",
        before_decade="années",
        durations="seconde/secondes minute/minutes heure/heures jour/jours semaine/semaines mois an/ans",
        units="""pieds=feet pouces=inches yards/verges=yards miles/milles=miles mètres=metres
            kilomètres=kilometres centimètres=centimetres millimètres=millimetres acres=acres
            hectares=hectares livres=pounds onces=ounces kilogrammes=kilograms grammes=grams
            milligrammes=milligrams tonnes=tonnes gallons=gallons litres=litres millilitres=millilitres
            Fahrenheit=Fahrenheit Celsius=Celsius kilooctets/ko=kilobytes mégaoctets/mo=megabytes
            gigaoctets/go=gigabytes %/pourcentage=percent dollars=dollars euros=euros yens=yen roupies=rupees
            francs=francs réaux=reais""",
        before_unit="de d degrés",
        per_cent="pour_cent",
    ),
    "es": Language(
        negations="no nunca sin",
        noun_plurals=r"""([aeoáéóiu])>\1s ón>ones án>anes ín>ines és>eses z>ces
            (or|[aeiou]l|[aeu]d)>\1es""",
        is_noun_first=True,
        noun_joints="a al con de del en para por sin",
        letters="áéíñóúü",
        length=1.15,
        ordinal_indicators=True,
        one_plural=True,
        clause_openers="y e pero o sino porque aunque mientras cuando donde que quien si pues como",
        phrase_openers="a de en con sin para por sobre entre desde hasta hacia durante su sus mi",
        function_words="a al como con de del el en es la las los no o para por que se su un una y",
        determiners="""el la los las al del un una unos unas este esta estos estas ese esa esos esas aquel
            aquella algún alguna algunos algunas ningún ninguna nuestro nuestra nuestros nuestras otro otra
            otros otras mucho mucha muchos muchas todo toda todos todas nuevo nueva nuevos nuevas""",
        conjunctions="y pero",
        before_keyword="responde responda palabra_clave código_promocional",
        before_likely_keyword="envía envíe escribe escriba introduce introduzca código cupón",
        keyword_joints="con es la_palabra",
        after_keyword="al para a en",
        or_word="o",
        never_keyword=r"es nunca ya ahora hoy todo incorrecto inválido \w{3,}mente",
        numbers="""cero/medianoche un/primer dos/dós/segund/ambos tres/trés/tercer cuatro/cuart cinco/quint
            seis/séis/sext siete/séptim ocho/octav nueve/noven diez/dieci/décim/década once
            doce/docena/mediodía/medianoche trece catorce quince veinte/veinti=20 treinta=30 cuarenta=40
            cincuenta/mitad=50 sesenta=60 setenta=70 ochenta=80 noventa=90 cien/cient=100 quinient=500
            setecient=700 novecient=900""",
        scales="mil=3 millón/millones=6 millardo/millardos=9 billón/billones=12",
        number_joints="y",
        number_endings="[oa]s?",
        minus="menos negat",
        after_time="horas",
        before_decade="años década_de",
        durations="segundo/segundos minuto/minutos hora/horas día/días semana/semanas mes/meses año/años",
        units="""pies=feet pulgadas=inches yardas=yards millas=miles metros=metres kilómetros=kilometres
            centímetros=centimetres milímetros=millimetres acres=acres hectáreas=hectares libras=pounds
            onzas=ounces kilogramos=kilograms gramos=grams miligramos=milligrams toneladas=tonnes
            galones/galón=gallons litros=litres mililitros=millilitres Fahrenheit=Fahrenheit
            Celsius/centígrados=Celsius kilobytes=kilobytes megabytes=megabytes gigabytes=gigabytes %=percent
            dólares/dólar=dollars euros=euros yenes=yen rupias=rupees francos=francs reales=reais""",
        before_unit="de grados",
        per_cent="por_ciento",
    ),
    "pt": Language(
        negations="não nunca sem",
        noun_plurals=r"""^(mão|irmão|órgão|órfão|cidadão|cristão|grão|chão|vão|sótão|bênção|acórdão)>\1s
            ^(p|c|capit|alem|escriv|tabeli)ão>\1ães ão>ões ([aeiouáéóêôã])>\1s m>ns (or|z)>\1es ês>eses
            ([áéêíóôú]\w*)[ei]l>\1eis
            el>éis ol>óis (?<=[au])l>is (?<!a)il>is""",
        is_noun_first=True,
        noun_joints="a à ao com da das de do dos em na no para por sem",
        noun_genders=r"""^(dia|mapa|planeta|cometa|clima|alerta|coração|calção|tema|lema|dilema|drama|trauma)>m
            (problem|sistem|esquem|teorem|fonem|poem|emblem|program|diagram|gram|idiom|sintom|diplom|panoram)a>m
            ^(foto|moto|tribo|mão|razão|questão|gestão|sugestão|região|reunião|união|opinião|religião)>f
            ^(rede|fonte|chave|parte|frase|base|classe|equipe|grade|fase|interface|cor|dor|flor|lei|luz|voz)>f
            (ist|iatr|eut|naut|icid|tlet|crat|oet)a>? ^(guia|colega|caixa|cabeça|capital|rádio|modelo|vigia)>?
            ^(central|filial|vogal|digital|credencial|espiral|catedral|moral|personagem|aroma|cinema|coma)>?
            (a|ção|são|xão|dade|tude|gem|triz)>f (ão|ndo)>? ^ecrã>m (o|or|ês|ê|ete|al|el|il|ol|um|im|om)>m""",
        before_noun="""o/a os/as ao/à aos/às um/uma uns/umas num/numa meu/minha meus/minhas seu/sua
            seus/suas teu/tua teus/tuas algum/alguma alguns/algumas nenhum/nenhuma dois/duas este/esta
            estes/estas deste/desta destes/destas neste/nesta nestes/nestas esse/essa esses/essas desse/dessa
            desses/dessas nesse/nessa nesses/nessas aquele/aquela aqueles/aquelas bom/boa bons/boas d- n- pel-
            noss- outr- muit- pouc- tod- vári- quant- últim- primeir- segund- terceir- próxim- mesm-
            própri-""",
        adjectives="""nov- velh- antig- únic- pequen- vazi- ativ- inativ- ocult- abert- públic- pront- salv-
            vermelh- pret- branc- amarel- obrigatóri- necessári- corret- incorret- lent- long-""",
        first_determiners="""o a os as um uma uns umas algum alguma alguns algumas nenhum nenhuma este esta
            estes estas esse essa esses essas aquele aquela aqueles aquelas""",
        with_preposition="""ao à aos às do da dos das no na nos nas num numa pelo pela pelos pelas deste desta
            destes destas neste nesta nestes nestas desse dessa desses dessas nesse nessa nesses nessas""",
        copulas="""é são foi foram era eram será serão está estão estava estavam ser estar sendo sido seja for
            pode podem pôde deve devem não já ainda""",
        not_participles="cada nada valida convida invalida consolida duvida agrada lida devido",
        and_words="e ou",
        letters="àáâãçéêíòóôõú",
        length=1.07,
        ordinal_indicators=True,
        one_plural=True,
        clause_openers="e mas ou nem porque pois embora enquanto quando onde que quem cujo cuja se como",
        phrase_openers="de em com sem para por sobre sob entre desde até contra durante",
        function_words="""a ao as com como da de do e é em for na no não o os ou para por que se seu sua um
            uma""",
        determiners="""o a os as ao à aos às um uma uns umas num numa meu minha meus minhas seu sua seus suas
            algum alguma alguns algumas nenhum nenhuma dois duas do da dos das no na nos nas pelo pela pelos
            pelas nosso nossa nossos nossas outro outra outros outras muito muita muitos muitas todo toda
            todos todas novo nova novos novas este esta estes estas deste desta destes destas neste nesta
            nestes nestas esse essa esses essas desse dessa desses dessas nesse nessa nesses nessas aquele
            aquela aqueles aquelas""",
        before_keyword="responda palavra-chave código_promocional",
        before_likely_keyword="envie digite escreva insira código cupom cupão",
        keyword_joints="com é a_palavra",
        after_keyword="para ao no na em",
        or_word="ou",
        never_keyword=r"nunca já agora hoje tudo errado inválido expirado \w{3,}mente",
        numbers="""zero/meia-noite um/primeir dois/duas/segund/ambos três/terceir/terç quatro/quart
            cinco/quint seis/sext sete/sétim oito/oitav nove/non dez/décim/década onze
            doze/dúzia/meio-dia/meia-noite treze catorze/quatorze quinze dezesseis/dezasseis
            dezessete/dezassete dezoito dezenove/dezanove vinte/vigésim trinta=30 quarenta=40
            cinquenta/metade=50 sessenta=60 setenta=70 oitenta=80 noventa=90
            cem/cent=100 duzent=200 trezent=300 quinhent=500""",
        scales="mil=3 milhão/milhões/mi=6 bilhão/bilhões/bi=9 trilhão/trilhões/bilião/biliões=12",
        number_joints="e",
        number_endings="[oa]s?",
        minus="menos negat abaixo",
        before_time="às",
        after_time="horas",
        before_decade="anos década_de",
        durations="segundo/segundos minuto/minutos hora/horas dia/dias semana/semanas mês/meses ano/anos",
        units="""pés=feet polegadas=inches jardas=yards milhas=miles metros=metres
            quilômetros/quilómetros=kilometres centímetros=centimetres milímetros=millimetres acres=acres
            hectares=hectares libras=pounds onças=ounces quilos/quilogramas=kilograms gramas=grams
            miligramas=milligrams toneladas=tonnes galões/galão=gallons litros=litres mililitros=millilitres
            Fahrenheit=Fahrenheit Celsius=Celsius kilobytes=kilobytes megabytes=megabytes gigabytes=gigabytes
            %/percentuais=percent dólares=dollars euros=euros ienes=yen rúpias=rupees francos=francs
            reais=reais""",
        before_unit="de graus",
        per_cent="por_cento",
    ),
    "it": Language(
        negations="non mai senza",
        letters="àèéìòù",
        length=1.15,
        ordinal_indicators=True,
        vowel_numbers="8 11",
        clause_openers="e ed ma o perché mentre quando dove che chi se come sebbene",
        phrase_openers="a di da in con su per tra fra senza durante",
        function_words="a che come con da del della di e è il in la le non o per si un una",
        determiners="""il lo la i gli le un uno una quel quei quegli mio mia miei mie tuo tua tuoi tue suo sua
            suoi sue nessun nessuna al allo alla ai agli alle dal dallo dalla dai dagli dalle del dello della
            dei degli delle nel nello nella nei negli nelle sul sullo sulla sui sugli sulle questo questa
            questi queste quello quella quelli quelle nostro nostra nostri nostre vostro vostra vostri vostre
            altro altra altri altre nuovo nuova nuovi nuove""",
        before_keyword="rispondi parola_chiave codice_sconto",
        before_likely_keyword="invia digita scrivi inserisci codice",
        keyword_joints="con è la_parola",
        after_keyword="al per a nel",
        or_word="o",
        never_keyword=r"non mai ora subito oggi tutto errato scaduto \w{3,}mente",
        numbers="""zero/mezzanotte un/prim due/second tre/tré/terz quattro/quart cinque/quint sei/sest
            sette/settim otto/ottav nove/non dieci/decim undici dodici/dozzina/mezzogiorno tredici quattordici
            quindici sedici diciassette diciotto diciannove venti/vent trenta/trent=30 quaranta/quarant=40
            cinquanta/cinquant=50 sessanta/sessant=60 settanta/settant=70 ottanta/ottant=80 novanta/novant=90
            cento=100""",
        scales="""mille/mila=3 milione/milioni/mln=6 miliardo/miliardi/mld=9
            bilione/bilioni/trilione/trilioni=12""",
        number_joints="e",
        number_endings="[oaie]s?",
        minus="meno negat",
        before_decade="anni",
        durations="""secondo/secondi minuto/minuti ora/ore giorno/giorni settimana/settimane mese/mesi
            anno/anni""",
        units="""piedi/piede=feet pollici/pollice=inches iarde=yards miglia/miglio=miles metri=metres
            chilometri/chilometro=kilometres centimetri=centimetres millimetri=millimetres acri=acres
            ettari/ettaro=hectares libbre/sterline/sterlina/lire/libbra=pounds once/oncia=ounces
            chilogrammi/chili=kilograms grammi=grams milligrammi=milligrams tonnellate=tonnes galloni=gallons
            litri=litres millilitri=millilitres Fahrenheit=Fahrenheit Celsius=Celsius kilobyte=kilobytes
            megabyte=megabytes gigabyte=gigabytes %=percent dollari/dollaro=dollars euro=euros yen=yen
            rupie=rupees franchi=francs reais=reais""",
        before_unit="gradi",
        per_cent="per_cento",
    ),
    "nl": Language(
        negations="niet geen nooit zonder",
        letters="áäéëíïóöúü",
        length=1.1,
        one_plural=True,
        clause_openers="en maar of want omdat hoewel terwijl wanneer waar als toen",
        phrase_openers="van in op met voor naar bij uit over door zonder tussen tijdens te",
        function_words="als de een en het in is met naar niet of op te van voor was we",
        determiners="de het een deze die dit dat elk elke ons onze welk welke",
        before_keyword="antwoord trefwoord kortingscode",
        before_likely_keyword="sms stuur typ code",
        keyword_joints="met is het_woord",
        after_keyword="naar om voor in bij",
        or_word="of",
        never_keyword="is niet nooit nu direct vandaag alles fout ongeldig verlopen",
        numbers="""nul/middernacht een/één/eerst twee/beide drie/derd vier vijf zes zeven acht negen tien elf
            twaalf/dozijn dertien veertien vijftien zestien zeventien achttien negentien twintig dertig=30
            veertig=40 vijftig/helft=50 zestig=60 zeventig=70 tachtig=80 negentig=90 honderd=100""",
        scales="duizend=3 miljoen/mln=6 miljard/mld=9 biljoen=12",
        number_joints="en ën",
        number_endings="de ste",
        minus="minus negat",
        after_time="uur",
        before_decade="jaren",
        durations="seconde/seconden minuut/minuten uur dag/dagen week/weken maand/maanden jaar",
        units="""voet=feet inch/duim=inches yard=yards mijl=miles meter=metres kilometer=kilometres
            centimeter=centimetres millimeter=millimetres acres=acres hectare=hectares pond=pounds
            ounce=ounces kilogram=kilograms gram=grams milligram=milligrams ton=tonnes gallon=gallons
            liter=litres milliliter=millilitres Fahrenheit=Fahrenheit Celsius=Celsius kilobyte=kilobytes
            megabyte=megabytes gigabyte=gigabytes procent=percent dollar=dollars euro=euros yen=yen
            roepies=rupees frank=francs real=reais""",
    ),
    "ro": Language(
        negations="nu niciodată fără",
        letters="âîășț",
        length=1.12,
        quotation_marks="„”",
        clause_openers="și dar sau iar că deoarece când unde care dacă deși să",
        phrase_openers="de la în pe cu din pentru fără despre prin între un o",
        function_words="a are ca cu de din este în la nu o pe pentru sau să și un",
        stems="""și. și- ști șco șed șef șase șapte șaiz șans șarp șof șom șoc șos șoim șir șter ștef șted
            șuru șant șah șerb șeic șiit țar țăr țel ține ținu țin. ținâ țint țig țip țes țea țepe țui țiri
            ăsta ăla ăst ăia ăștia în îm își îi. îl. îți""",
        numbers="""zero un/o/prim doi/două/doua trei patru/pai cinci șase/şase/șai/şai șapte/şapte opt
            nouă/noua zece/zeci/sprezece sută/sute=100""",
        scales="mie/mii=3 milion/milioane/mil=6 miliard/miliarde/mld=9 trilion/trilioane=12",
        number_joints="și şi de",
        number_endings="lea ul",
        minus="minus negat",
        before_decade="anii",
        durations="secundă/secunde minut/minute oră/ore zi/zile săptămână/săptămâni lună/luni an/ani",
        units="""picioare/picior=feet inci=inches iarzi=yards mile=miles metri=metres kilometri=kilometres
            centimetri=centimetres milimetri=millimetres acri=acres hectare=hectares livre=pounds uncii=ounces
            kilograme=kilograms grame=grams miligrame=milligrams tone=tonnes galoane=gallons litri=litres
            mililitri=millilitres Fahrenheit=Fahrenheit Celsius=Celsius kiloocteți=kilobytes
            megaocteți=megabytes gigaocteți=gigabytes %=percent dolari/dolar=dollars euro=euros yeni=yen
            rupii=rupees franci=francs reali=reais""",
        before_unit="de",
        per_cent="la_sută",
    ),
    "af": Language(one_plural=True),
    "am": Language(length=0.65),
    "ar": Language(length=0.85),
    "az": Language(letters="çöüğışə"),
    "bg": Language(quotation_marks="„“", one_plural=True),
    "bs": Language(letters="ćčđšž"),
    "ca": Language(letters="àçèéíïòóúü"),
    "cs": Language(letters="áéíóúýčďěňřšťůž", quotation_marks="„“"),
    "da": Language(letters="åæø", one_plural=True),
    "el": Language(quotation_marks="«»", one_plural=True),
    "eo": Language(one_plural=True),
    "et": Language(letters="äõöüšž", quotation_marks="„“", one_plural=True),
    "fa": Language(one_plural=True),
    "fi": Language(letters="äåöšž", one_plural=True),
    "gl": Language(ordinal_indicators=True, one_plural=True),
    "he": Language(length=0.78),
    "hi": Language(one_plural=True),
    "hr": Language(letters="ćčđšž", quotation_marks="„”"),
    "hu": Language(letters="áéíóöúüőű", quotation_marks="„”"),
    "id": Language(one_plural=True),
    "is": Language(letters="áæéíðóöúýþ", quotation_marks="„“"),
    "ja": Language(
        length=0.43,
        line_width=16,
        reading_speed=7,
        full_width=".:!?(",
        spaced_sentences=False,
        one_plural=True,
        quotatives="と って",
        scales=HAN_SCALES,
        units="フィート=feet インチ=inches マイル=miles ドル=dollars ユーロ=euros 円=yen",
    ),
    "ko": Language(length=0.5, line_width=16, reading_speed=12, quotatives="라고", scales=HAN_SCALES),
    "lt": Language(letters="ąčėęįšūųž", quotation_marks="„“", after_year="m."),
    "lv": Language(letters="āčēģīķļņšūž"),
    "ms": Language(one_plural=True),
    "nb": Language(letters="àåæéòóôø", one_plural=True),
    "nn": Language(letters="àåæéòóôø", one_plural=True),
    "no": Language(letters="àåæéòóôø", one_plural=True),
    "pl": Language(letters="óąćęłńśźż", quotation_marks="„”"),
    "ru": Language(quotation_marks="«»"),
    "sk": Language(letters="áäéíóôúýčďĺľňŕšťž", quotation_marks="„“"),
    "sl": Language(letters="čšž", quotation_marks="„“"),
    "sq": Language(letters="çë", one_plural=True),
    "sr": Language(letters="ćčđšž"),
    "sv": Language(letters="àäåéö", one_plural=True),
    "th": Language(one_plural=True),
    "tr": Language(letters="çöüğış", one_plural=True),
    "uk": Language(quotation_marks="«»"),
    "vi": Language(
        letters="àáâãèéêìíòóôõùúýăđĩũơưạảấầẩẫậắằẳẵặẹẻẽếềểễệỉịọỏốồổỗộớờởỡợụủứừửữựỳỵỷỹ", one_plural=True
    ),
    "yue": Language(
        length=0.3,
        line_width=16,
        reading_speed=9,
        full_width=".,:;!?(",
        spaced_sentences=False,
        scales=HAN_SCALES,
    ),
    "zh": Language(
        length=0.32,
        line_width=16,
        reading_speed=9,
        full_width=".,:;!?(",
        spaced_sentences=False,
        one_plural=True,
        scales=HAN_SCALES,
        minus="零下 负",
        units="""英尺=feet 英寸=inches 英里=miles 公里=kilometres
            公斤=kilograms 美元=dollars 欧元=euros 日元=yen""",
    ),
}
_UNLISTED = Language()


def language_row(code: str | None) -> Language:
    return LANGUAGES.get(code or "", _UNLISTED)


def in_any_language(field: str) -> tuple[str, ...]:
    """All the words of one list."""
    words = (word for language in LANGUAGES.values() for word in getattr(language, field).split())
    return tuple(word.replace("_", " ") for word in dict.fromkeys(words))


def any_of(field: str) -> str:
    """The same as a pattern."""
    return "|".join(in_any_language(field))


@functools.cache
def function_words(code: str | None) -> frozenset[str]:
    return frozenset(language_row(code).function_words.split())


@functools.cache
def scales(code: str | None) -> dict[str, int]:
    return dict(numbered(f"{language_row(code).scales} {HAN_SCALES}"))


def numbered(listed: str) -> Iterator[tuple[str, int]]:
    """Each form in a list of numbers or of scales, with its value."""
    value = -1
    for entry in listed.split():
        forms, _, stated = entry.partition("=")
        value = int(stated) if stated else value + 1
        yield from ((form, value) for form in forms.split("/"))


def units(code: str | None) -> dict[str, list[str]]:
    """By its English plural, each unit's forms in one language."""
    entries = (entry.partition("=") for entry in language_row(code).units.split())
    return {english or forms.partition("/")[0]: forms.split("/") for forms, _, english in entries}


@functools.cache
def unit_forms() -> dict[str, str]:
    """The unit that each word of any language names."""
    found = {}
    for code in LANGUAGES:
        for unit, forms in units(code).items():
            for form in map(str.lower, forms):
                found[form] = found[form.removesuffix("s")] = unit
    for word in ("r", "real", "once"):  # Far more often, these mean something else.
        del found[word]
    return found
