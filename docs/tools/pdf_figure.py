"""Makes docs/images/pdf.png: a page of our own, before and after. It needs Chromium and poppler."""

import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

import dragoman

PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>A garden on the roof</title>
<style>
@page { size: 148mm 148mm; margin: 0 }
body { margin: 0; font: 9.5pt/1.35 "Liberation Serif"; print-color-adjust: exact }
header { background: #1f5c4a; color: white; padding: 8mm 10mm 5mm; font-family: "Liberation Sans" }
h1 { margin: 0 0 1mm; font-size: 19pt }
h2 { margin: 0 0 1.5mm; font: bold 11pt "Liberation Sans"; color: #1f5c4a }
main { padding: 6mm 10mm 0 }
section { columns: 2; column-gap: 7mm; text-align: justify }
p, ul { margin: 0 0 3mm } ul { padding-left: 5mm; text-align: left }
a { color: #1a56b0 }
table { width: 100%; margin-top: 4mm; border-collapse: collapse; font: 8.5pt "Liberation Sans" }
td, th { border: 0.5pt solid #777; padding: 1.3mm 2mm; text-align: left }
th { background: #e2efe9 }
</style>
<header><h1>A garden on the roof</h1>What we learned in the first year</header>
<main><section>
<h2>How much water?</h2>
<p>Plants on a roof need <b>more water</b> than plants on the ground, because the wind dries the soil
quickly. We water them
early in the morning, when the air is still cool.</p>
<p>The rain helps. A roof with an area of 40 m<sup>2</sup> collects about 400 litres from 10 mm of rain, and
our tanks keep
that water for the <i>dry weeks</i> of the summer.</p>
<svg viewBox="0 0 120 34" fill="#4c9f82"><path d="M5 33V21h12v12zM24 33V15h12v18zM43 33V6h12v27zM62
33V1h12v32z
M81 33V11h12v22zM100 33V23h12v10z"/><path d="M0 33h120v.6H0z" fill="#333"/></svg>
<h2 style="break-before: column">Before you start</h2>
<ul><li>Ask an engineer how much weight the roof can support.</li><li>Choose plants that like the sun.</li>
<li>Leave a path between the boxes.</li></ul>
<p>Everyone in the building is welcome to help. You can read <a href="https://example.org/plan">the plan for
next year</a> on
our website, or come to the meeting on Saturday.</p>
</section>
<table><tr><th>Vegetable<th>When to plant<th>Harvest in kg
<tr><td>Tomatoes<td>After the last cold night<td>42.5
<tr><td>Green beans<td>At the end of spring<td>18.0
<tr><td>Carrots<td>In any month with rain<td>11.2</table></main>
"""


def picture(pdf: Path) -> Image.Image:
    subprocess.run(["pdftoppm", "-r", "100", "-png", "-singlefile", pdf, pdf.with_suffix("")], check=True)
    return ImageOps.expand(Image.open(pdf.with_suffix(".png")), 1, "grey")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        page, source, target = (Path(folder, name) for name in ("page.html", "en.pdf", "pt.pdf"))
        page.write_text(PAGE, "utf-8")
        printing = ["--headless", "--no-sandbox", "--no-pdf-header-footer", f"--print-to-pdf={source}"]
        subprocess.run(["chromium", *printing, page], check=True, capture_output=True)
        dragoman.translate_file(dragoman.Translator("firefox:en-pt"), source, target)
        before, after = picture(source), picture(target)
    both = Image.new("RGB", (2 * before.width + 16, before.height), "white")
    both.paste(before)
    both.paste(after, (before.width + 16, 0))
    both.quantize(64).save(Path(__file__).parents[1] / "images/pdf.png", optimize=True)


if __name__ == "__main__":
    main()
