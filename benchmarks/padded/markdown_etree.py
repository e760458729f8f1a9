# /// script
# dependencies = ["markdown"]
#
# [tool.firstbad]
# good = "3.3.7"
# bad = "3.4.1"
# ///
import textwrap

import markdown
from markdown.extensions import Extension
from markdown.treeprocessors import Treeprocessor

TEXT = textwrap.dedent("""
    # Title

    Some *text*.
""")


class Footer(Treeprocessor):
    def run(self, root):
        count = len(list(root))
        note = markdown.util.etree.SubElement(root, "p")
        note.set("class", "footer")
        note.text = f"{count} blocks"


class FooterExtension(Extension):
    def extendMarkdown(self, md):
        md.registerExtension(self)
        md.treeprocessors.register(Footer(md), "footer", 5)


converter = markdown.Markdown(extensions=["tables", "toc", FooterExtension()], output_format="html", tab_length=4)
html = converter.convert(TEXT)
print(len(html), html)
converter.reset()
