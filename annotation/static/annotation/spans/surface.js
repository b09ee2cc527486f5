// The text on the page, with its marks. Tags float above it, so marking moves no word and adds no character.
import { paint } from "../../projects/tones.js";
import { direction, h } from "../dom.js";

const TAG_GAP = 2;

export class Surface {
  constructor(text, { name, showTags, labelOf, onTag, onResize }) {
    Object.assign(this, { text, showTags, labelOf, onTag, marks: new Map(), tags: new Map() });
    this.body = h("div", { class: "marked literal span-text", dir: direction(text), tabindex: 0, role: "group", "aria-label": name });
    this.layer = h("div", { "aria-hidden": "true" });
    this.element = h("div", { class: "span-surface" }, this.body, this.layer);
    this.watcher = new ResizeObserver(() => {
      this.placeTags();
      onResize();
    });
    this.watcher.observe(this.body);
  }

  /** `spans` come sorted by start, the longest first. Where two cross, the later one is drawn in two parts. */
  draw(spans) {
    this.marks = new Map(spans.map((span) => [span, []]));
    const edges = [...new Set([0, this.text.length, ...spans.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
    const open = [];
    this.body.replaceChildren();
    edges.slice(0, -1).forEach((start, place) => {
      const covering = spans.filter((span) => span.start <= start && start < span.end);
      const closed = open.findIndex(({ span }, depth) => span !== covering[depth]);
      if (closed >= 0) open.length = closed;
      const inside = () => open.at(-1)?.mark ?? this.body;
      for (const span of covering.slice(open.length)) {
        const label = this.labelOf(span);
        const mark = inside().appendChild(paint(h("mark", { class: "span", title: label.display }), label));
        this.marks.get(span).push(mark);
        open.push({ span, mark });
      }
      inside().append(this.text.slice(start, edges[place + 1]));
    });
    this.tags = new Map(this.showTags ? spans.map((span) => [span, this.tag(span)]) : []);
    this.layer.replaceChildren(...this.tags.values());
    this.placeTags();
  }

  tag(span) {
    const label = this.labelOf(span);
    return paint(h("span", { class: "floating-tag", "data-label": label.display, onclick: () => this.onTag(span) }), label);
  }

  /** Each tag sits over its span's first line, and makes way for the tags before it. */
  placeTags() {
    if (!this.body.offsetParent) return;
    const frame = this.element.getBoundingClientRect();
    const rtl = this.body.dir === "rtl";
    const boxes = [...this.tags].map(([span, tag]) => {
      const line = this.marks.get(span)[0].getClientRects()[0] ?? frame;
      return { tag, width: tag.offsetWidth, top: Math.round(line.top - frame.top), along: rtl ? frame.right - line.right : line.left - frame.left };
    });
    boxes.sort((a, b) => a.top - b.top || a.along - b.along);
    boxes.forEach((box, place) => {
      const before = boxes[place - 1];
      box.along = Math.min(box.along, frame.width - box.width);
      if (before?.top === box.top) box.along = Math.max(box.along, before.along + before.width + TAG_GAP);
      Object.assign(box.tag.style, { top: `${box.top}px`, [rtl ? "right" : "left"]: `${box.along}px` });
    });
  }

  /** Outline the chosen span, or shade the stretch that is about to become one. */
  emphasise(chosen) {
    for (const [span, marks] of this.marks) {
      for (const element of [...marks, this.tags.get(span)]) element?.classList.toggle("current", span === chosen);
    }
    if (chosen && !chosen.label) CSS.highlights?.set("chosen", new Highlight(this.domRange(chosen)));
    else CSS.highlights?.delete("chosen");
  }

  /** Put a menu under the last line of a range. */
  anchor(menu, range) {
    const frame = this.element.getBoundingClientRect();
    const line = [...this.domRange(range).getClientRects()].at(-1) ?? frame;
    const left = Math.max(0, Math.min(line.left - frame.left, frame.width - menu.offsetWidth));
    Object.assign(menu.style, { top: `${line.bottom - frame.top}px`, left: `${left}px` });
  }

  spanAt(element) {
    const mark = element.closest("mark");
    return [...this.marks].find(([, marks]) => marks.includes(mark))?.[0];
  }

  /** The part of the browser's selection that lies in this text. */
  selected() {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(this.body)) return null;
    const range = selection.getRangeAt(0);
    return { start: this.place(range.startContainer, range.startOffset), end: this.place(range.endContainer, range.endOffset) };
  }

  placeAtPoint(x, y) {
    const { offsetNode, offset } = document.caretPositionFromPoint?.(x, y) ?? {};
    if (offsetNode) return this.place(offsetNode, offset);
    const caret = document.caretRangeFromPoint?.(x, y); // Safari
    return caret ? this.place(caret.startContainer, caret.startOffset) : 0;
  }

  /** The place one line below (1) or above (-1) a range's start. */
  placeOnNextLine(range, way) {
    const line = this.domRange(range).getClientRects()[0];
    const lineHeight = parseFloat(getComputedStyle(this.body).lineHeight);
    return this.placeAtPoint(line.left + line.width / 2, line.top + line.height / 2 + way * lineHeight);
  }

  place(node, offset) {
    const before = new Range();
    before.selectNodeContents(this.body);
    const side = before.comparePoint(node, offset);
    if (side) return side < 0 ? 0 : this.text.length;
    before.setEnd(node, offset);
    return before.toString().length;
  }

  domRange({ start, end }) {
    const range = new Range();
    const nodes = document.createTreeWalker(this.body, NodeFilter.SHOW_TEXT);
    for (let seen = 0, node; seen < end && (node = nodes.nextNode()); seen += node.length) {
      if (seen <= start) range.setStart(node, Math.min(start - seen, node.length));
      range.setEnd(node, Math.min(end - seen, node.length));
    }
    return range;
  }
}
