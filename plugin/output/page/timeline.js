// Live bytes over time, with a band for each of the largest callers. A band chooses its caller.
/* global ALLOCATIONS, Tooltip, byId, element, formatNumber, formatSize, formatTime, framesOf */
/* exported CHART_SIZE, Timeline */
"use strict";

// The chart's own units, which are stretched to the room that it has.
const CHART_SIZE = 1000;
const BAND_COLOURS = 7;

class Timeline {
	constructor(go) {
		this.go = go;
		this.chart = byId("chart");
		this.chart.setAttribute("viewBox", `0 0 ${CHART_SIZE} ${CHART_SIZE}`);
		this.chart.addEventListener("mousemove", (event) => this.hover(event));
		this.chart.addEventListener("mouseleave", () => Tooltip.hide());
		this.bands = [];
	}

	show(scene, changed) {
		this.scene = scene;
		if (changed("view"))
			this.draw(scene.view.trees[0].timeline);
		const chosen = scene.row && scene.table.title === ALLOCATIONS ? scene.row.name : null;
		this.chart.classList.toggle("chosen", this.bands.some(({ name }) => name && name === chosen));
		for (const { name, shape, button } of this.bands.filter((band) => band.name)) {
			shape.classList.toggle("chosen", name === chosen);
			button.setAttribute("aria-pressed", name === chosen);
		}
	}

	draw(timeline) {
		this.timeline = timeline;
		this.bands = [];
		this.highest = timeline ? Math.max(...timeline.live) : 0;
		byId("timeline").hidden = !this.highest || timeline.time.length < 2;
		if (byId("timeline").hidden)
			return;
		const { time, live, callers } = timeline;
		this.end = Math.max(time[time.length - 1], 1);
		let floor = live.map(() => 0);
		for (const [index, caller] of callers.entries()) {
			const ceiling = floor.map((below, i) => Math.min(below + caller.live[i], live[i]));
			this.bands.push(this.band(caller, `band${index % BAND_COLOURS}`, floor, ceiling));
			floor = ceiling;
		}
		const rest = live.map((all, i) => all - floor[i]);
		if (rest.some(Boolean))
			this.bands.push(this.band({ name: null, live: rest }, "rest", floor, live));

		this.chart.replaceChildren(...this.bands.map(({ shape }) => shape));
		byId("bands").replaceChildren(...this.bands.map(({ button }) => button));
		byId("highest").textContent = `Live heap, at most ${formatSize(this.highest)}`;
		byId("duration").textContent = `over ${formatTime(this.end)}`;
	}

	band({ name, live, grows }, colour, floor, ceiling) {
		const corners = (heights) => heights.map((height, i) =>
			[this.timeline.time[i] / this.end, 1 - height / this.highest].map((part) => (part * CHART_SIZE).toFixed(1)).join());
		const shape = document.createElementNS(this.chart.namespaceURI, "polygon");
		shape.setAttribute("points", [...corners(ceiling), ...corners(floor).reverse()].join(" "));
		shape.classList.add(colour);

		const label = name ? framesOf(name).map(({ brief }) => brief).join(" ← ") : "Others";
		const button = element(name ? "button" : "span", "plain", element("i", colour), label);
		if (grows)
			button.append(element("span", "more", " only grows"));
		if (name) {
			button.title = name;
			button.dataset.key = `band ${name}`;
			for (const target of [shape, button])
				target.addEventListener("click", () => this.choose(name));
		}
		return { name, live, label, shape, button };
	}

	// A second click goes back to the total.
	choose(name) {
		const { tables, table, row } = this.scene;
		const allocations = tables.find(({ title }) => title === ALLOCATIONS);
		const again = table === allocations && row && row.name === name;
		if (allocations)
			this.go({ table: allocations.key, row: again ? null : name, zoom: null });
	}

	hover(event) {
		const { time, live, resident } = this.timeline;
		const { left, width } = this.chart.getBoundingClientRect();
		const distance = (i) => Math.abs(time[i] - (this.end * (event.clientX - left)) / width);
		const at = time.reduce((best, _, i) => (distance(i) < distance(best) ? i : best), 0);
		const band = this.bands.find(({ shape }) => shape === event.target);
		const lines = band ? [element("b", "", band.label), element("div", "", `${formatNumber(band.live[at])} bytes live`)] : [];
		const whole = `${formatSize(live[at])} live in all${resident[at] ? `, ${formatSize(resident[at])} resident` : ""}`;
		Tooltip.show([...lines, element("div", "soft", `At ${formatTime(time[at])}: ${whole}`)], event);
	}
}
