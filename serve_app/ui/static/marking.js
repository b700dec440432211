// A message in which entities are marked by selecting words. Offsets count code points, as Python's do.

import { element } from "./page.js";

const length = (text) => [...text].length;

export const typeOf = (span) => (span.role ? `${span.entity}:${span.role}` : span.entity);

export class Message {
  constructor({ text, entities }) {
    this.text = text;
    this.entities = [...entities];
    // Being editable gives it a caret, so that the keyboard can select. Every edit is refused or drawn over.
    const properties = { className: "message", dir: "auto", contentEditable: true, inputMode: "none", spellcheck: false };
    this.node = element("p", { ...properties, role: "textbox", ariaLabel: "Message. Select words to mark an entity." });
    this.node.addEventListener("beforeinput", (event) => event.preventDefault());
    this.node.addEventListener("input", () => this.draw());
    this.draw();
  }

  slice(start, end) {
    return [...this.text].slice(start, end).join("");
  }

  draw() {
    this.node.replaceChildren();
    let at = 0;
    for (const span of this.entities.sort((a, b) => a.start - b.start)) {
      if (span.start < at) continue;
      const mark = element("mark", {}, this.slice(span.start, span.end));
      mark.dataset.type = typeOf(span); // shown by the style sheet, so it is no part of the text
      this.node.append(this.slice(at, span.start), mark);
      at = span.end;
    }
    this.node.append(this.slice(at));
  }

  // The part of the selection that lies in this message, without the spaces at its ends. Null if there is none.
  selected() {
    const selection = getSelection();
    if (!selection.rangeCount || !this.node.contains(selection.anchorNode)) return null;
    const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
    const [from, to] = [this.offsetOf(startContainer, startOffset), this.offsetOf(endContainer, endOffset)];
    const words = this.slice(from, to);
    const start = to - length(words.trimStart());
    return words.trim() ? { start, end: start + length(words.trim()) } : null;
  }

  offsetOf(node, offset) {
    const before = new Range();
    before.selectNodeContents(this.node);
    const side = before.comparePoint(node, offset);
    if (side === 0) before.setEnd(node, offset);
    return side < 0 ? 0 : length(before.toString());
  }

  // Mark a span as `city` or `city:to`, in place of those that it overlaps.
  mark({ start, end }, type) {
    const [, entity, role] = type.match(/^([^:]*):?(.*)$/s);
    this.entities = this.entities.filter((span) => span.end <= start || end <= span.start);
    this.entities.push({ start, end, entity, role: role || null });
    this.draw();
  }

  unmark(span) {
    this.entities = this.entities.filter((each) => each !== span);
    this.draw();
  }
}
