"""The data model of a report, and its renderers.

`document`, `charts` and `timelines` define the content. `html`, `markdown`, `workbook`,
`serialization` and `drawing` render it, and each imports only the library that it needs.
"""
