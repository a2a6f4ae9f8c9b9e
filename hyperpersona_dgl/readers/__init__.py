"""Read a file, directory, DataFrame or list of texts into a `Table` of strings.

`dispatch` selects a reader by file suffix. The other modules are:

- Formats: `delimited` (with `dialect` and `quoting`), `json_records`, `excel` (with `xlsx_rows`), `parquet`,
  `stat_packages`, `r_data`, `dataframe`, and `document_files` (with `word` and `captions`).
- Row detection: `header`, `header_check`, `extra_headers` and `survey_rows`.
- Classification of cells and column names: `cell_types`, `column_names`, `column_patterns` and `trait_columns`.
- The user's SQL: `query` and `query_process`.
- Shared parts: `table`, `text_file`, `compression`, `office_archive`, `limits` and `read_errors`.
"""
