"""Shows a finding as text, Markdown, HTML, JUnit XML or JSON."""
