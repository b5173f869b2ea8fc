"""The third stage: from translated paragraphs to lines that fit on their pages."""
