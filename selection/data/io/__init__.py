"""Read files, streams and workbooks into tables of cells."""
