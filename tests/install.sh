#!/usr/bin/env bash
# Installs the committed tree from a wheel built from its sdist, and from a git URL, and has each installation
# do its main job outside the checkout.
#
#   tests/install.sh [--lowest] [EXTRA...]
#
# Each extra gets an environment of its own, so that none can lean on another's dependencies. `plain` is no
# extra, and the default. `--lowest` takes the lowest versions that pyproject.toml allows. PYTHON names the
# interpreter, and `train` uses that one's PyTorch if it has one. `speech` needs espeak-ng.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# With a cache of its own that holds only t5-small, the default model is known.
export DRAGOMAN_REGISTRY=none DRAGOMAN_CACHE=$work/cache DRAGOMAN_DATA=$work/data
ENGLISH="The house is wonderful." GERMAN="Das Haus ist wunderbar."

has() { grep -iF -- "$1" >/dev/null || { echo "Expected: $1" >&2; return 1; }; }

job_plain() {
  dragoman --version | has "$(python -c "import importlib.metadata as m; print(m.version('dragoman'))")"
  dragoman translate "$ENGLISH" | has "$GERMAN"
  echo "<p>The <b>house</b> is wonderful.</p>" >page.html
  dragoman translate -i page.html --from auto --to de | has "Das <b>Haus</b> ist"
  echo "$ENGLISH" >a.en && echo "$GERMAN" >a.de
  dragoman evaluate a.en a.de | has "100.0"
  dragoman attention "Good morning." -o attention.html # Needs the package's data files.
  python -m pydoc dragoman | has "class Translator"
  python -c "import importlib.util as u; assert not u.find_spec('torch'), 'torch was installed'"
}

job_documents() {
  mkdir en
  echo "The **house** is wonderful." >en/page.md
  echo "house=$ENGLISH" >en/messages.properties
  echo "\"house\" = \"$ENGLISH\";" >en/Localizable.strings
  dragoman sync en "{lang}" --to de
  has "Das **Haus** ist" <de/page.md
  has "$GERMAN" <de/messages.properties
  has "$GERMAN" <de/Localizable.strings
  dragoman review export review.xlsx
  dragoman review import review.xlsx
}

job_serve() (
  touch log
  dragoman serve --port 0 2>log &
  trap 'kill $!' EXIT
  until address=$(grep -oE 'http://[0-9.:]+' log); do kill -0 $! && sleep 0.2 || { cat log; exit 1; }; done
  curl -fsS "$address/translate" -d q="$ENGLISH" -d source=en -d target=de | has "$GERMAN"
  curl -fsS "$address/v2/translate" -d text="$ENGLISH" -d target_lang=DE | has "$GERMAN"
  echo "# $ENGLISH" >page.md
  link=$(curl -fsS "$address/translate_file" -F file=@page.md -F source=en -F target=de | grep -oE 'http://[^"]+')
  curl -fsS "$link" | has "# $GERMAN"
  curl -fsS "$address/" | has "<html"
)

job_speech() {
  espeak-ng -s 140 -w talk.wav "Good morning. $ENGLISH"
  dragoman transcribe talk.wav --model openai/whisper-tiny --from en --to de -o talk.srt
  has "wunderbar" <talk.srt
}

job_pdf() {
  python - <<PYTHON
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject as Table, NameObject as Name
writer = PdfWriter()
page, content = writer.add_blank_page(400, 200), ContentStream(None, writer)
content.set_data(b"BT /F 12 Tf 50 100 Td ($ENGLISH) Tj ET")
font = Table({Name("/Subtype"): Name("/Type1"), Name("/BaseFont"): Name("/Helvetica")})
page["/Resources"][Name("/Font")] = Table({Name("/F"): font})
page.replace_contents(content)
writer.write("house.pdf")
PYTHON
  dragoman translate -i house.pdf -o haus.pdf
  pdf2txt.py haus.pdf | has "$GERMAN"
}

job_parquet() {
  python -c "import pyarrow.parquet as p, pyarrow as a; p.write_table(a.table({'text': ['$ENGLISH']}), 'a.parquet')"
  dragoman bulk a.parquet --out out
  python -c "import pyarrow.parquet as p; print(p.read_table('out/a.parquet').to_pylist())" | has "$GERMAN"
}

job_ray() {
  echo "$ENGLISH" >a.txt
  # The second variable keeps the cluster on the loopback interface.
  RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 python - <<PYTHON
import subprocess, ray
address = ray.init("local", num_cpus=1, include_dashboard=False).address_info["gcs_address"]
subprocess.run(["dragoman", "bulk", "a.txt", "--out", "out", "--ray", address], check=True)
PYTHON
  has "$GERMAN" <out/a.txt
}

job_train() {
  python "$checkout/examples/number_words.py" >numbers.tsv
  dragoman train numbers.tsv --config "$checkout/examples/number_words.toml" --out numbers 2>log || { cat log; false; }
  for backend in native torch; do
    dragoman translate --model numbers --backend $backend "three hundred and forty-two" | has "dreihundertzweiundvierzig"
  done
  dragoman paper --out paper
}

touch constraints.txt
if [ "${1:-}" = --lowest ]; then
  shift
  sed -n '/^dependencies/,/^dev = /s/^ *"\([a-zA-Z0-9._-]*\)\(\[.*\]\)\?>=\([0-9.]*\).*/\1==\3/p' \
    "$checkout/pyproject.toml" >constraints.txt
fi

git clone --quiet "$checkout" clone
commit=$(git -C clone rev-parse HEAD)
"$python" -m venv tools
tools/bin/pip install --quiet build
tools/bin/python -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; }
rm -rf clone

for extra in "${@:-plain}"; do
  rm -rf env
  "$python" -m venv --without-pip $([ "$extra" = train ] && echo --system-site-packages) env
  pip=(tools/bin/pip --python env/bin/python --quiet)
  name=dragoman$([ "$extra" = plain ] || echo "[$extra]")
  # Given a commit, pip keeps the wheel that it builds for the next extra.
  for source in "file://$work/$(echo dist/*.whl)" "git+file://localhost$checkout@$commit"; do
    "${pip[@]}" install --no-compile --constraint constraints.txt "$name @ $source"
    (
      PATH=$work/env/bin:$PATH
      cd "$(mktemp -dp "$work")"
      dragoman models get google-t5/t5-small >/dev/null
      "job_$extra"
    )
    echo "$name works, from ${source%%:*}, on $(env/bin/python --version)."
    "${pip[@]}" uninstall --yes dragoman
  done
done
