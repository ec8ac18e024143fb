// The account over time: resident memory, with a band for each of its parts.
/* global CHART_SIZE, Tooltip, byId, element, formatSize, formatTime */
/* exported Memory */
"use strict";

class Memory {
	constructor() {
		this.chart = byId("memory-chart");
		this.chart.setAttribute("viewBox", `0 0 ${CHART_SIZE} ${CHART_SIZE}`);
		this.chart.addEventListener("mousemove", (event) => this.hover(event));
		this.chart.addEventListener("mouseleave", () => Tooltip.hide());
	}

	show(scene, changed) {
		if (changed("view"))
			this.draw(scene.view.trees[0].memory);
	}

	draw(memory) {
		this.memory = memory;
		byId("memory").hidden = !memory;
		if (!memory)
			return;
		const { time, parts, recorder, command } = memory;
		this.end = Math.max(time[time.length - 1], 1);
		this.totals = time.map((_, i) => parts.reduce((sum, { over }) => sum + over[i], 0));
		const highest = Math.max(...this.totals);
		const corners = (heights) => heights.map((height, i) =>
			`${(CHART_SIZE * time[i] / this.end).toFixed(1)},${(CHART_SIZE * (1 - height / highest)).toFixed(1)}`);
		let floor = time.map(() => 0);
		this.chart.replaceChildren(...parts.map(({ over }, index) => {
			const ceiling = floor.map((below, i) => below + over[i]);
			const shape = document.createElementNS(this.chart.namespaceURI, "polygon");
			shape.setAttribute("points", [...corners(ceiling), ...corners(floor).reverse()].join(" "));
			shape.classList.add(`band${index}`);
			floor = ceiling;
			return shape;
		}));
		this.chart.style.display = time.length < 2 ? "none" : "";
		byId("memory-parts").replaceChildren(...parts.map(({ name, resident }, index) =>
			element("span", "plain", element("i", `band${index}`), `${name} ${formatSize(resident)}`)));
		const total = parts.reduce((sum, { resident }) => sum + resident, 0);
		byId("memory-total").textContent = `Resident${command ? ` in ${command}` : ""}, ${formatSize(total)}`;
		byId("memory-recorder").textContent = `without the recorder's ${formatSize(recorder)}`;
	}

	hover(event) {
		const { time, parts } = this.memory;
		const { left, width } = this.chart.getBoundingClientRect();
		const moment = (this.end * (event.clientX - left)) / width;
		const at = Math.max(time.findLastIndex((taken) => taken <= moment), 0);
		const lines = parts.map(({ name, over }) => element("div", "", `${formatSize(over[at])} ${name}`));
		Tooltip.show([element("b", "", `At ${formatTime(time[at])}: ${formatSize(this.totals[at])} resident`), ...lines], event);
	}
}
