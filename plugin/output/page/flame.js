// Draws a Graph on a canvas, root at the top. The canvas covers only what is in view.
/* global Name, Span */
/* exported Flame */
"use strict";

const ROW_HEIGHT = 22;
const MIN_BOX_WIDTH = 2;
const MAX_GROUP_WIDTH = 80;
const MIN_LABEL_WIDTH = 30;
const LABEL_PADDING = 5;
const LAYOUT_MILLISECONDS = 12;

class Flame {
	// `delegate` has look(span), mark(box), hover(span, event) and choose(span, gesture).
	constructor(scroller, delegate) {
		this.scroller = scroller;
		this.canvas = scroller.querySelector("canvas");
		this.delegate = delegate;
		this.graph = null;
		this.hovered = null;
		this.queued = false;

		const { canvas } = this;
		scroller.addEventListener("scroll", () => this.redraw());
		canvas.addEventListener("mousemove", (event) => this.hover(this.spanAt(event), event));
		canvas.addEventListener("mouseleave", () => this.hover(null));
		canvas.addEventListener("click", (event) => {
			const span = this.spanAt(event);
			if (span)
				delegate.choose(span);
		});
		canvas.addEventListener("keydown", (event) => this.step(event));
		new ResizeObserver(() => this.graph && this.layOutAfresh()).observe(scroller);
	}

	// Zooms into a span.
	show(graph, focus) {
		this.graph = graph;
		this.focus = focus;
		this.hover(null);
		this.layOutAfresh();
		this.reveal(focus.box.depth + Math.sign(focus.count));
	}

	// Scrolls to a row, unless most of it is in view.
	reveal(depth) {
		const { scroller } = this;
		const middle = (depth + 0.5) * ROW_HEIGHT;
		if (middle >= scroller.scrollTop && middle <= scroller.scrollTop + scroller.clientHeight)
			return;
		// The browser scrolls no further than what is laid out.
		const rows = depth + Math.ceil(scroller.clientHeight / ROW_HEIGHT);
		while (!this.complete && this.rows.length < rows)
			this.layOut(rows);
		this.draw();
		scroller.scrollTop = middle - scroller.clientHeight / 3;
	}

	// The arrow keys move the zoom. With Alt or Command they are the browser's Back and Forward.
	step(event) {
		const { box, first, count } = this.focus;
		const siblings = !count && box.parent ? box.parent.children : [];
		const target = {
			ArrowUp: count ? box : box.parent,
			ArrowDown: this.graph.children(box)[first],
			ArrowLeft: siblings[box.index - 1],
			ArrowRight: siblings[box.index + 1],
		}[event.key];
		if (!target || event.altKey || event.metaKey)
			return;
		event.preventDefault();
		this.delegate.choose(new Span(target), event.repeat ? "held key" : null);
	}

	layOutAfresh() {
		this.width = this.scroller.clientWidth;
		this.scale = this.width / this.focus.size;
		this.rows = [];
		for (let box = this.focus.box; box; box = box.parent)
			this.rows.push([new Span(box)]);
		this.rows.reverse();
		this.complete = !this.focus.size;
		this.draw();
	}

	nextRow() {
		const row = [];
		for (const parent of this.rows[this.rows.length - 1]) {
			if (!parent.count)
				this.addChildren(row, parent.box);
		}
		return row;
	}

	// Groups are kept short, so that a click on one zooms in far enough to tell its boxes apart.
	addChildren(row, parent) {
		const { start, size } = this.focus;
		const boxes = this.graph.children(parent).filter((box) => box.start >= start && box.start < start + size);
		for (let i = 0; i < boxes.length;) {
			const first = boxes[i++];
			if (first.size * this.scale >= MIN_BOX_WIDTH) {
				row.push(new Span(first));
				continue;
			}
			while (i < boxes.length && (boxes[i].start - first.start) * this.scale <= MAX_GROUP_WIDTH)
				i++;
			row.push(new Span(parent, first.index, boxes[i - 1].index - first.index + 1));
		}
	}

	// Lays out rows for a moment. Deep graphs grow as they are scrolled, so no stack is too deep.
	layOut(rowsInView) {
		const started = performance.now();
		while (!this.complete) {
			const moments = this.rows.length <= rowsInView ? 8 : 1;
			if (performance.now() - started > moments * LAYOUT_MILLISECONDS)
				break;
			const row = this.nextRow();
			this.complete = !row.length;
			if (row.length)
				this.rows.push(row);
		}
	}

	redraw() {
		if (this.queued || !this.graph)
			return;
		this.queued = true;
		requestAnimationFrame(() => {
			this.queued = false;
			this.draw();
		});
	}

	draw() {
		const { canvas, scroller } = this;
		const lastRow = () => Math.ceil((scroller.scrollTop + scroller.clientHeight) / ROW_HEIGHT);
		if (this.rows.length <= lastRow() + 1)
			this.layOut(lastRow());
		if (!this.complete && this.rows.length <= lastRow())
			this.redraw();

		// A graph that has become shallower keeps its room, or it would slide under the pointer.
		const room = Math.max(this.rows.length * ROW_HEIGHT, scroller.scrollTop && scroller.scrollTop + scroller.clientHeight);
		canvas.parentNode.style.height = `${room}px`;
		const height = Math.min(scroller.clientHeight, room);
		const ratio = window.devicePixelRatio;
		canvas.style.height = `${height}px`;
		canvas.width = Math.round(this.width * ratio);
		canvas.height = Math.round(height * ratio);
		const context = canvas.getContext("2d");
		context.scale(ratio, ratio);
		this.font = `12px ${getComputedStyle(canvas).fontFamily}`;
		context.textBaseline = "middle";

		const top = Math.round(scroller.scrollTop);
		const end = Math.min(lastRow(), this.rows.length);
		for (let depth = Math.max(Math.floor(top / ROW_HEIGHT), 0); depth < end; depth++) {
			for (const span of this.rows[depth])
				this.drawSpan(context, span, depth * ROW_HEIGHT - top, depth);
		}
	}

	// Left and right, in pixels. The boxes above the zoomed one are cut to the canvas.
	edges(span) {
		const left = (span.start - this.focus.start) * this.scale;
		return [Math.max(left, 0), Math.min(left + span.size * this.scale, this.width)];
	}

	drawSpan(context, span, y, depth) {
		const [x, right] = this.edges(span).map(Math.round);
		const width = Math.max(right - x - 1, 1);
		const look = this.delegate.look(span);
		const aboveZoom = depth < this.focus.box.depth;
		context.globalAlpha = look.faint || aboveZoom ? 0.4 : 1;
		context.fillStyle = look.fill;
		context.fillRect(x, y, width, ROW_HEIGHT - 1);
		context.globalAlpha = 1;
		this.drawMarks(context, span, y);
		context.globalAlpha = look.faint || aboveZoom ? 0.6 : 1;
		if (span === this.hovered) {
			context.strokeStyle = look.ink;
			context.strokeRect(x + 0.5, y + 0.5, width - 1, ROW_HEIGHT - 2);
		}
		if (width < MIN_LABEL_WIDTH)
			return;
		context.fillStyle = look.ink;
		context.font = look.slanted ? `italic ${this.font}` : this.font;
		const label = Flame.fit(context, look.label, width - 2 * LABEL_PADDING);
		context.fillText(label, x + LABEL_PADDING, y + ROW_HEIGHT / 2);
	}

	// The boxes of a group that must not be missed are drawn on it, wider than they are.
	drawMarks(context, span, y) {
		let free = -Infinity;
		for (const box of span.grouped()) {
			const x = Math.min(Math.round(this.edges(box)[0]), this.width - MIN_BOX_WIDTH);
			const fill = x >= free && this.delegate.mark(box);
			if (!fill)
				continue;
			context.fillStyle = fill;
			context.fillRect(x, y, MIN_BOX_WIDTH, ROW_HEIGHT - 1);
			free = x + MIN_BOX_WIDTH;
		}
	}

	static fit(context, name, room) {
		const fits = (text) => text.length < room && context.measureText(text).width <= room;
		if (fits(name))
			return name;
		const fitting = Name.of(name).shortenings().find(fits);
		if (fitting)
			return fitting;
		const text = Name.of(name).own.slice(0, room);
		let length = Math.floor((text.length * room) / context.measureText(`${text}…`).width);
		while (length > 0 && !fits(`${text.slice(0, length)}…`))
			length--;
		return length > 1 ? `${text.slice(0, length)}…` : "";
	}

	spanAt(event) {
		const row = this.rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
		return (row || []).find((span) => {
			const [left, right] = this.edges(span);
			return event.offsetX >= Math.round(left) && event.offsetX < Math.round(right);
		}) || null;
	}

	hover(span, event) {
		if (span !== this.hovered)
			this.redraw();
		this.hovered = span;
		this.canvas.classList.toggle("over-box", Boolean(span));
		this.delegate.hover(span, event);
	}
}
