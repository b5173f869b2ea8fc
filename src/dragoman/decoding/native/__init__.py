"""The back end on the C++ engine, with the packed weights and the shortlist that it reads."""
