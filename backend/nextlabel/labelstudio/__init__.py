"""Label Studio's API and formats. Its percentages, RLE and JSON stop here."""
