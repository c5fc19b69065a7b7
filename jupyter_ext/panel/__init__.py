"""The panel: its state, the HTML that shows it, and the widgets that change it."""
