// The graph with its heading, buttons, footer and tooltip.
/* global Flame, Graph, Matches, Measure, Name, Span, Tooltip, byId, element, fitText, formatNumber, formatPlace, framesOf, plural */
/* exported GraphPanel */
"use strict";

const MAX_PLACES = 4;

class GraphPanel {
	constructor(forest, notes, go) {
		this.forest = forest;
		this.notes = notes;
		this.go = go;
		this.flame = new Flame(byId("scroller"), this);
		this.scene = null;

		// These stay in place and keep the focus when there is nothing for them to do.
		byId("all-stacks").addEventListener("click", () =>
			go({ table: this.scene.table || !this.scene.tables.length ? "" : this.scene.tables[0].key, row: null, zoom: null }));
		byId("reset-zoom").addEventListener("click", () => go({ zoom: null }));
		byId("invert").addEventListener("click", () => go({ invert: this.scene.inverted ? "no" : "yes", zoom: null }));
		byId("search").addEventListener("input", ({ target }) => go({ search: target.value || null }, "typing"));
		byId("search").addEventListener("keydown", (event) => {
			const box = event.key === "Enter" && this.matches && this.matches.next(this.focus.box, event.shiftKey);
			if (box)
				this.choose(new Span(box));
		});
		new ResizeObserver(() => this.scene && this.showNames()).observe(byId("graph"));
	}

	setPalette(palette) {
		const { compare } = this.forest;
		this.palette = palette;
		const keys = compare ? { more: "More", less: "Less", neutral: "Same" } : { own: "Your code", runtime: "Runtime" };
		const legend = Object.entries(keys).flatMap(([role, text]) => {
			const swatch = element("i", "");
			swatch.style.background = palette.plain(role);
			return [swatch, element("span", "", text)];
		});
		if (this.forest.frames.some(({ inlined }) => inlined))
			legend.push(element("span", "inlined", "Inlined"));
		if (compare)
			legend.push(element("span", "", "Width is old + new"));
		byId("legend").replaceChildren(...legend);
		this.flame.redraw();
	}

	// changed(...fields) says whether any of them differs from the last scene's.
	show(scene, changed) {
		this.scene = scene;
		const afresh = changed("view", "value", "table", "row", "inverted");
		if (afresh)
			this.makeGraph();
		if (afresh || changed("search"))
			this.showMatches();
		if (afresh || changed("zoom"))
			this.showZoom();
		else
			this.flame.redraw();
		const match = (afresh || changed("search")) && this.focus.isRoot && this.matches?.next(this.focus.box);
		if (match)
			this.flame.reveal(match.depth);
	}

	makeGraph() {
		const { forest, scene: { view, table, row, inverted } } = this;
		// A table without the chosen value is ranked by its count.
		const { value } = table || this.scene;
		const weights = table ?
			forest.siteWeights(table, row) : forest.weights(view.trees, value);
		this.graph = new Graph(forest, weights, inverted);
		this.measure = new Measure(value, view.oldValue(value), this.graph.root.size);

		byId("all-stacks").setAttribute("aria-pressed", !table);
		byId("all-stacks").setAttribute("aria-disabled", !this.scene.tables.length);
		byId("invert").setAttribute("aria-pressed", inverted);
		byId("empty").hidden = this.graph.root.size > 0;
		byId("empty").textContent = table ? this.measure.nothing(row ? " from this caller" : "") :
			[this.measure.nothing(""), ...this.notes.map(({ text }) => text)].join("\n");
	}

	showMatches() {
		const { search, searchText } = this.scene;
		if (byId("search").value !== searchText)
			byId("search").value = searchText;
		this.matches = search.active ? new Matches(this.graph, search) : null;
		let result = search.problem;
		if (this.matches && this.matches.sum.size)
			result = `Matched ${this.measure.describe(this.matches.sum, this.subject({ where: "in matching stacks" }))}`;
		else if (this.matches)
			result = search.matching.includes(true) ? "No match in this graph, only in other stacks" : "No function or file has such a name";
		byId("matched").textContent = result;
	}

	showZoom() {
		this.focus = this.graph.follow(this.scene.zoom);
		byId("reset-zoom").setAttribute("aria-disabled", this.focus.isRoot);
		byId("status").textContent = this.describe(this.focus);
		// A keyboard or a finger cannot hover.
		const isFunction = !this.focus.isRoot && !this.focus.count;
		byId("lines").textContent = isFunction ? this.placeLines(this.focus.box).join(", ") : "";
		this.showNames();
		this.flame.show(this.graph, this.focus);
	}

	showNames() {
		const { table, row } = this.scene;
		const title = Name.of(table ? table.title : "All stacks");
		let headings = title.shortenings();
		if (row) {
			const frames = framesOf(row.name);
			const [{ own }] = frames;
			const chains = ["text", "brief", "own"].map((form) => frames.map((frame) => frame[form]).join(" ← "));
			const callers = frames.length > 1 ? [...chains, `${own} ← …`] : frames[0].shortenings();
			headings = [...callers.map((caller) => `${title.brief} from ${caller}`), own];
		}
		fitText(byId("heading"), headings);
		byId("heading").title = title.text + (row ? ` from ${row.name}` : "");
		fitText(byId("zoomed"), this.focus.isRoot ? [""] : Name.of(this.nameOf(this.focus)).shortenings());
	}

	// What the graph counts: the chosen watch, or for all stacks `otherwise`.
	subject(otherwise) {
		const { table } = this.scene;
		return table ? { name: Name.of(table.title.replace(/ through wrappers$/, "")).brief } : otherwise;
	}

	describe(span) {
		let top = span.box;
		while (top.depth > 1)
			top = top.parent;
		let subject = { where: span.count ? "in and beneath them" : "in and beneath it" };
		if (span.isRoot)
			subject = { where: "in all stacks" };
		else if (this.graph.inverted)
			subject = { name: top.parent ? Name.of(this.forest.functions[top.id].name).own : "them" };
		return this.measure.describe(span, this.subject(subject));
	}

	nameOf(span) {
		if (span.count)
			return plural(span.count, "small function");
		return span.isRoot ? "all" : this.forest.functions[span.box.id].name;
	}

	// The rest is for Flame.

	choose(span, gesture) {
		this.go({ zoom: this.graph.pathTo(span) }, gesture);
	}

	look(span) {
		const { palette, matches } = this;
		const real = !span.count && !span.isRoot;
		const match = Boolean(real && matches && matches.is(span.box));
		let fill = palette.plain("neutral");
		if (match)
			fill = palette.plain("match");
		else if (this.forest.compare)
			fill = palette.ofChange(span.old, span.size - span.old);
		else if (real)
			fill = palette.ofFunction(this.forest.functions[span.box.id]);
		const label = span.count ? "" : this.nameOf(span);
		return { fill, ink: palette.ink, faint: Boolean(matches) && !match, label, slanted: real && this.graph.isInlined(span.box) };
	}

	// The colour for a box in a group that holds a match or, with no search, that grew; or null.
	mark(box) {
		if (this.matches)
			return this.matches.holds(box) ? this.palette.plain("mark") : null;
		return this.forest.compare && box.size > 2 * box.old ? this.palette.plain("more") : null;
	}

	tooltipLines(span) {
		const name = Name.of(this.nameOf(span));
		const lines = [element("b", "", name.brief), element("div", "", this.describe(span))];
		const add = (className, text) => lines.push(element("div", className, text));
		if (span.count) {
			const marked = span.grouped().filter((box) => this.mark(box)).length;
			if (marked)
				add("", `${plural(marked, "function")} ${this.matches ? "with a match" : "grew"}`);
		} else if (!span.isRoot) {
			const { library } = this.forest.functions[span.box.id];
			const own = !this.scene.table && !this.graph.inverted && this.graph.own(span.box);
			if (own && own.size)
				add("", this.measure.describe(own, { name: "the function itself" }));
			this.placeLines(span.box).forEach((line) => add("place", line));
			const home = [this.graph.isInlined(span.box) && "Inlined", library].filter(Boolean).join(" in ");
			for (const detail of [name.text !== name.brief && name.text, home].filter(Boolean))
				add("soft", detail);
		}
		return lines;
	}

	placeLines(box) {
		const places = this.graph.places(box);
		const lines = places.slice(0, MAX_PLACES).map((place) =>
			formatPlace(place) + (places.length > 1 ? `: ${Measure.wording(this.measure.value).amount(place.size)}` : ""));
		if (places.length > MAX_PLACES)
			lines.push(`and ${formatNumber(places.length - MAX_PLACES)} more`);
		return lines;
	}

	hover(span, event) {
		if (span)
			Tooltip.show(this.tooltipLines(span), event);
		else
			Tooltip.hide();
	}
}
