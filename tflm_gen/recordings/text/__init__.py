"""Tables and serial logs. The first rows suggest a form, and every line is then held to it."""
