"""Tables, the run folder, figures and the report page."""
