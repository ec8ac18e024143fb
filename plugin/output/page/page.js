// The controls change the address, the address gives a scene, and each part shows the scene.
/* global Address, Forest, GraphPanel, Header, Measure, Memory, Search, TableList, Timeline, byId, element, isAllocations, listViews, readData */
"use strict";

// Showing a scene may replace the element in focus. Its successor has the same data-key.
function keepingFocus(work) {
	const focused = document.activeElement;
	work();
	if (document.activeElement === focused)
		return;
	const successor = [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === focused.dataset.key);
	(successor || document.querySelector("canvas")).focus({ preventScroll: true });
}

class Page {
	constructor(data) {
		this.data = data;
		Measure.values = data.values;
		this.forest = new Forest(data.trees, data.compare);
		this.views = listViews(data);
		this.address = new Address((state) => this.show(this.sceneOf(state)));
		this.scene = {};

		const go = (changes, gesture) => this.address.go(changes, gesture);
		this.panel = new GraphPanel(this.forest, data.notes, go);
		const header = new Header(data, this.views, go, (palette) => this.panel.setPalette(palette));
		if (!this.views.length) {
			byId("graph").hidden = true;
			byId("tables").append(element("p", "", "The input has no stacks to show."));
			return;
		}
		// Each has show(scene, changed).
		this.parts = [header, new TableList(data, go), new Timeline(go), new Memory(), this.panel];
		this.openingView = this.views.find((view) => data.aboutWatches &&
			view.tables(view.openingValue).some(({ title }) => isAllocations(title))) || this.views[0];
		document.addEventListener("keydown", (event) => this.press(event));
		this.address.start();
		// On a phone the graph lies below the tables.
		if (this.scene.zoom || this.scene.search.active)
			byId("scroller").scrollIntoView({ block: "nearest" });
	}

	// What a state names, or the nearest that there is.
	sceneOf(state) {
		const view = this.views.find(({ title }) => title === state.view) || this.openingView;
		const value = view.values.includes(state.value) ? state.value : view.openingValue;
		const tables = view.tables(value);
		const opening = state.table !== "" && this.data.aboutWatches && tables[0];
		const table = tables.find(({ key }) => key === state.table) || opening || null;
		const row = table && table.rows.find((each) => each.name === state.row && (each.value || value) === value);
		const searchText = state.search || "";
		return {
			view, value, tables, table, searchText,
			row: row || null,
			inverted: state.invert ? state.invert === "yes" : this.data.invert,
			zoom: state.zoom,
			search: searchText === this.scene.searchText ? this.scene.search : new Search(searchText, this.forest),
		};
	}

	show(scene) {
		const last = this.scene;
		const changed = (...fields) => fields.some((field) => scene[field] !== last[field]);
		this.scene = scene;
		keepingFocus(() => this.parts.forEach((part) => part.show(scene, changed)));
		byId("fold").hidden = byId("timeline").hidden && byId("memory").hidden;
	}

	press(event) {
		if (event.key === "/" && event.target !== byId("search")) {
			event.preventDefault();
			byId("search").focus();
		} else if (event.key === "Escape") {
			// The browser would empty the search box first.
			event.preventDefault();
			const field = this.scene.searchText ? "search" : "row";
			this.address.go({ zoom: null, ...(this.panel.focus.isRoot && { [field]: null }) });
		}
	}
}

readData(byId("data").textContent)
	.then((data) => new Page(data), (error) => {
		byId("graph").hidden = true;
		byId("tables").append(element("p", "", `This report is damaged, or the browser is too old for it: ${error.message}`));
	})
	.finally(() => document.querySelector("main").removeAttribute("aria-busy"));
