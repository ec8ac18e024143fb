// Live bytes over time, with a band for each of the largest callers. A band chooses its caller.
/* global Chart, byId, element, formatSize, formatTime, framesOf, tellApart */
/* exported Timeline */
"use strict";

const BAND_COLOURS = 7;

class Timeline {
	constructor(go) {
		this.go = go;
		this.chart = new Chart(byId("chart"), (at, shape) => this.describe(at, shape));
		this.bands = [];
	}

	show(scene) {
		this.scene = scene;
		const tree = scene.view.treeOf(scene.table);
		if (tree !== this.tree)
			this.draw(tree);
		const chosen = scene.row && scene.table === this.table() ? scene.row.name : null;
		byId("chart").classList.toggle("chosen", this.bands.some(({ name }) => name && name === chosen));
		for (const { name, shape, button } of this.bands.filter((band) => band.name)) {
			shape.classList.toggle("chosen", name === chosen);
			button.setAttribute("aria-pressed", name === chosen);
		}
	}

	// The one whose rows the bands are.
	table() {
		return this.scene.tables.find(({ title }) => title === this.tree.timeline?.table);
	}

	draw(tree) {
		const { timeline } = tree;
		this.tree = tree;
		this.bands = [];
		const highest = timeline ? Math.max(...timeline.live) : 0;
		byId("timeline").hidden = !highest || timeline.time.length < 2;
		if (byId("timeline").hidden)
			return;
		const { time, live, callers } = timeline;
		const hints = tellApart(callers.flatMap(({ name }) => framesOf(name)));
		const labelOf = (name) => framesOf(name).map((frame) => {
			const hint = hints.get(frame) || "";
			return hint.includes(frame.own) ? hint : `${frame.brief} ${hint}`.trimEnd();
		});
		const rest = [...live];
		this.bands = callers.map(({ name, grows, live: own }, index) => {
			const amounts = own.map((amount, i) => Math.min(amount, rest[i]));
			amounts.forEach((amount, i) => (rest[i] -= amount));
			const colour = `band${index % BAND_COLOURS}${index < BAND_COLOURS ? "" : " pale"}`;
			return { name, grows, amounts, colour, label: labelOf(name).join(" ← ") };
		});
		if (rest.some(Boolean))
			this.bands.push({ name: null, amounts: rest, colour: "rest", label: "Others" });

		this.chart.draw(time, this.bands, highest);
		byId("bands").replaceChildren(...this.bands.map((band) => this.addButton(band)));
		byId("highest").textContent = `Live ${tree.pool ? `in ${tree.event}` : "heap"}, at most ${formatSize(highest)}`;
		byId("duration").textContent = `over ${formatTime(time[time.length - 1])}`;
	}

	addButton(band) {
		const { name, label, colour, grows, shape } = band;
		const button = element(name ? "button" : "span", "plain", element("i", colour), label);
		if (grows)
			button.append(element("span", "more", " only grows"));
		if (name) {
			button.title = name;
			button.dataset.key = `band ${name}`;
			for (const target of [shape, button])
				target.addEventListener("click", () => this.choose(name));
		}
		band.button = button;
		return button;
	}

	// A second click goes back to the total.
	choose(name) {
		const { table, row } = this.scene;
		const own = this.table();
		const again = table === own && row && row.name === name;
		if (own)
			this.go({ table: own.key, row: again ? null : name, zoom: null });
	}

	describe(at, target) {
		const { time, live, resident } = this.tree.timeline;
		const band = this.bands.find(({ shape }) => shape === target);
		const lines = band ? [element("b", "", band.label), element("div", "", `${formatSize(band.amounts[at])} live`)] : [];
		const whole = `${formatSize(live[at])} live in all${resident[at] ? `, ${formatSize(resident[at])} resident` : ""}`;
		return [...lines, element("div", "soft", `At ${formatTime(time[at])}: ${whole}`)];
	}
}
