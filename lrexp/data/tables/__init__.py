"""Tables: text, Parquet and others."""
