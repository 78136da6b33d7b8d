"""People's labels: read from columns, joined files, sheets and exports into one `Labels`."""
