"""Audio in, timed words out, and from those a translation and subtitles."""
