// The caller tables.
/* global Measure, Name, byId, element, formatNumber, formatPlace, framesOf, tellApart */
/* exported TableList */
"use strict";

const ROWS_PER_CLICK = 100;
const MAX_NARROW_COLUMNS = 4;
// Longer parameters leave no room for namespaces.
const MAX_TAIL_LENGTH = 16;

function cellElement(column, cell) {
	const made = element("td", column.unit === "percent" ? "percent" : "");
	if (cell === null)
		return made;
	const [className, sign] = { "+": ["more", "+"], "-": ["less", "−"] }[cell[0]] || ["", ""];
	if (className)
		made.className = className;
	made.textContent = column.unit === "percent" ? `${cell}%` : sign + formatNumber(cell.slice(sign.length), column.unit);
	if (column.unit === "bytes")
		made.title = `${sign}${formatNumber(cell.slice(sign.length))} bytes`;
	made.dataset.heading = column.heading;
	return made;
}

// The class and the function, then as far as there is room the rest of the name, or what tells it
// from others like it.
function nameElement(name, hints) {
	const { scopes, own, tail } = name;
	const made = element("div", "name", element("span", "brief", ...scopes.slice(-1), element("span", "own", own)));
	const aside = tail.length > MAX_TAIL_LENGTH ? "" : scopes.slice(0, -1).join("");
	const details = hints.has(name) ? { "aside hint": hints.get(name) } : { tail, aside };
	for (const [className, text] of Object.entries(details)) {
		if (text)
			made.append(element("span", `soft ${className}`, text));
	}
	made.title = name.text;
	return made;
}

function viaElement(via) {
	const made = element("div", "via", `via ${Name.of(via).brief}`);
	made.title = via;
	return made;
}

// The lines that a row sums. The style sheet shows them while the row is chosen.
function linesElement(places, value) {
	return element("ul", "lines", ...places.map((place) => {
		const item = element("li", "", `${formatPlace(place)}: ${Measure.wording(value).amount(place.amount)}`);
		item.title = formatPlace(place, true);
		if (place.via)
			item.append(` via ${Name.of(place.via).brief}`);
		return item;
	}));
}

class CallerTable {
	// choose(row) is called for a click on a row; `row` is null for the total.
	constructor(table, title, { top, sources }, choose) {
		this.table = table;
		this.shown = top || Infinity;
		this.sources = sources;
		this.choose = choose;
		this.largest = table.rows.reduce((most, row) => Math.max(most, row.rank), 1);
		this.hints = tellApart(table.rows.flatMap(({ name }) => framesOf(name)));
		this.made = new Map(); // each row's element, once it has been in view
		this.visible = new Set();

		const headings = table.columns.map(({ heading, unit }) => element("th", unit === "percent" ? unit : "", heading));
		this.head = element("thead", "", element("tr", "", element("th", ""), ...headings));
		this.foot = this.choosable(null, element("tfoot", "row", this.numbers(element("th", "", "Total"), table.total)));
		this.more = element("button", "plain");
		this.more.addEventListener("click", () => this.showMore());
		this.grid = element("table", "", this.head, this.wideRow(this.more), this.foot);
		if (!table.rows.length)
			this.head.after(this.wideRow(element("span", "soft", "No caller changed.")));
		this.element = element("section", "", title, this.grid);
		if (table.legend)
			this.element.append(element("p", "", table.legend));
		this.element.append(...table.hints.map((hint) => element("p", "advice", element("b", "", "Hint: "), hint)));
	}

	// Touches only what changed, since there may be thousands of rows.
	show(scene) {
		const last = this.scene;
		this.scene = scene;
		const searched = !last || scene.search !== last.search;
		const added = this.showRows();
		for (const row of searched ? this.visible : added) {
			for (const [index, name] of this.made.get(row).querySelectorAll(".name").entries())
				name.classList.toggle("match", scene.search.test(name.title) || (!index && scene.search.testFile(row.file)));
		}
		if (this.current)
			this.current.removeAttribute("aria-current");
		this.current = scene.table === this.table && (this.made.get(scene.row) || this.foot);
		if (this.current)
			this.current.setAttribute("aria-current", true);
	}

	// Returns the rows that were not in view before.
	showRows() {
		const before = this.visible;
		const rows = this.visibleRows();
		this.visible = new Set(rows);
		for (const row of before) {
			if (!this.visible.has(row))
				this.made.get(row).remove();
		}
		let previous = this.head;
		for (const row of rows) {
			if (!before.has(row))
				previous.after(this.rowElement(row));
			previous = this.made.get(row);
		}
		const rest = this.table.rows.length - rows.length;
		this.more.textContent = `${formatNumber(rest)} more…`;
		this.more.closest("tbody").hidden = !rest;
		return rows.filter((row) => !before.has(row));
	}

	// The first rows; and from among the rest all that grew, the chosen one, and the first that match.
	visibleRows() {
		const { row: chosen, search } = this.scene;
		const matches = ({ name, file }) => search.testFile(file) || framesOf(name).some(({ text }) => search.test(text));
		let found = 0;
		return this.table.rows.filter((row, index) => index < this.shown || row.grew || row === chosen ||
			(search.active && found < ROWS_PER_CLICK && matches(row) && ++found));
	}

	// The name has a line to itself, so that no number of columns can crowd it out.
	rowElement(row) {
		if (!this.made.has(row)) {
			const names = element("th", "", ...framesOf(row.name).map((name) => nameElement(name, this.hints)));
			if (row.file) {
				const place = element("span", "place", formatPlace(row) + (row.lines ? ` (1 of ${row.lines} lines)` : ""));
				place.title = formatPlace(row, true);
				names.firstChild.append(place);
			}
			if (row.indirect) {
				const mark = element("span", "place", "(indirect)");
				mark.title = "A tail call may have hidden a nearer caller";
				names.firstChild.append(mark);
			}
			if (row.via)
				names.firstChild.after(viaElement(row.via));
			names.colSpan = this.table.columns.length + 1;
			const bar = element("div", "bar");
			bar.style.width = row.rank ? `max(2px, ${(100 * row.rank) / this.largest}%)` : 0;
			const numbers = this.numbers(element("td", "", element("div", "track", bar)), row.cells);
			const change = numbers.querySelector(".more, .less");
			if (change)
				bar.classList.add(change.className);
			const made = element("tbody", "row", element("tr", "", names), numbers);
			if (row.places)
				made.append(...this.wideRow(linesElement(row.places, this.table.value)).children);
			if ("source" in row)
				made.append(...this.wideRow(element("pre", "", this.sources[row.source].join("\n"))).children);
			this.made.set(row, this.choosable(row, made));
		}
		return this.made.get(row);
	}

	numbers(first, cells) {
		return element("tr", "numbers", first, ...this.table.columns.map((column, i) => cellElement(column, cells[i])));
	}

	choosable(row, made) {
		made.tabIndex = 0;
		made.dataset.key = JSON.stringify([this.table.key, row && row.name]);
		made.addEventListener("click", () => this.choose(row));
		made.addEventListener("keydown", (event) => {
			if (event.key !== "Enter" && event.key !== " ")
				return;
			event.preventDefault();
			this.choose(row);
		});
		return made;
	}

	wideRow(content) {
		const cell = element("td", "", content);
		cell.colSpan = this.table.columns.length + 1;
		return element("tbody", "", element("tr", "", cell));
	}

	showMore() {
		const { rows } = this.table;
		const first = rows.findIndex((row) => !this.visible.has(row));
		this.shown = first + ROWS_PER_CLICK;
		this.show(this.scene);
		this.made.get(rows[first]).focus();
	}
}

class TableList {
	constructor(data, go) {
		this.data = data;
		this.go = go;
		this.tables = [];
		const all = Object.values(data.values).flatMap(({ tables }) => tables || []);
		byId("tables").classList.toggle("wide", data.compare || all.some(({ columns }) => columns.length > MAX_NARROW_COLUMNS));
		byId("tables").hidden = !all.length;
		addEventListener("resize", () => this.fit());
		// "More" may bring wider numbers.
		byId("tables").addEventListener("click", ({ target }) => target.matches("button") && this.fit());
	}

	show(scene, changed) {
		this.scene = scene;
		if (changed("tables"))
			this.makeTables();
		if (changed("tables", "table", "row", "search"))
			this.tables.forEach((table) => table.show(scene));
		if (changed("tables", "search"))
			this.fit();
		if (changed("table", "row") && scene.table) {
			const { element: section, current } = this.tables.find(({ table }) => table === scene.table);
			TableList.reveal(scene.row ? current : section);
		}
	}

	// Where the columns do not fit, the percentages go; then a row's numbers wrap, each with its heading.
	fit() {
		const grids = this.tables.map(({ grid }) => grid);
		grids.forEach(({ classList }) => classList.remove("tight", "wrapped"));
		for (const remedy of ["tight", "wrapped"]) {
			grids.filter((grid) => grid.offsetWidth > grid.parentNode.clientWidth)
				.forEach(({ classList }) => classList.add(remedy));
		}
	}

	// Scrolls the list alone, and only if next to none of a row or a table is in view.
	static reveal(part) {
		const list = byId("tables").getBoundingClientRect();
		const { top, bottom, height } = part.getBoundingClientRect();
		const least = Math.min(height, list.height) / 4;
		if (bottom < list.top + least || top > list.bottom - least)
			byId("tables").scrollTop += top - list.top - Math.max(list.height - height, 0) / 2;
	}

	makeTables() {
		const { tables, view } = this.scene;
		const hints = tellApart(tables.map(({ title }) => Name.of(title)));
		const namesEvent = tables.some(({ event }) => event !== view.trees[0].event);
		this.tables = tables.map((table) => {
			const title = nameElement(Name.of(table.title), hints);
			if (namesEvent && table.event && !view.treeOf(table).pool)
				title.append(element("span", "soft aside", table.event));
			return new CallerTable(table, element("h3", "", title), this.data, (row) => this.choose(table, row));
		});
		byId("tables").replaceChildren(...this.tables.map((table) => table.element));
		if (!tables.length)
			byId("tables").append(element("p", "", `No watch matched in ${view.title}.`));
	}

	// A second click on a row goes back to the total.
	choose(table, row) {
		const { scene } = this;
		const changes = { table: table.key, row: row && row !== scene.row ? row.name : null, zoom: null };
		if (row && row.value && row.value !== scene.value)
			changes.value = row.value;
		this.go(changes);
	}
}
