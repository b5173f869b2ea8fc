"""Files in, segments out, and back again: one module per format.

A reader cuts its file into `Token`s and groups them into `Block`s. Whatever is not translated is copied
from the input character for character.
"""
