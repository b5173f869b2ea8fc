"""The paper, drawn: one page that follows a sentence through a real model.

`page` makes it, from the search that `beam` records, the numbers that `trace` takes, the code that `listings`
quotes, and `formulas`. Its words are in `assets/page.html`, and its figures are drawn by the scripts there.
"""
