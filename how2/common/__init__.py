"""What every layer uses: errors, messages, files, tables, settings and model loading."""
