BEGIN TRANSACTION;
CREATE TABLE windows (key PRIMARY KEY, parts);
INSERT INTO "windows" VALUES(X'000102030405060708090A0B0C0D0E0F','{"version": 1, "languages": ["en", "pt"], "words": [{"text": " Ol\u00e1,", "ids": [6141, 842, 11], "log_probs": [-0.5, -0.1, -0.2], "start": 1.2, "end": 1.5, "language": "pt", "no_speech": 0.01}, {"text": " mundo.", "ids": [7968, 13], "log_probs": [-0.1, -0.3], "start": 1.6, "end": 2.1, "language": "pt", "no_speech": 0.01}], "missed": [[3.2, 4.8]]}');
COMMIT;
