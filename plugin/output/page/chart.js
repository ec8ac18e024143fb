// Amounts over time, as bands that lie on each other.
/* global Tooltip */
/* exported Chart */
"use strict";

// The chart's own units, which are stretched to the room that it has.
const CHART_SIZE = 1000;

// Nothing is known between two samples, so each is a level step that reaches halfway to the next.
class Chart {
	// describe(sample, shape) gives the lines of the tooltip.
	constructor(svg, describe) {
		this.svg = svg;
		svg.setAttribute("viewBox", `0 0 ${CHART_SIZE} ${CHART_SIZE}`);
		svg.addEventListener("mousemove", (event) => Tooltip.show(describe(this.sampleAt(event), event.target), event));
		svg.addEventListener("mouseleave", () => Tooltip.hide());
	}

	// Each band is { amounts, colour }, and gets a `shape`.
	draw(time, bands, highest) {
		const end = Math.max(time[time.length - 1], 1);
		this.edges = [0, ...time.slice(1).map((moment, i) => (moment + time[i]) / 2 / end), 1];
		const corners = (heights) => heights.flatMap((height, i) => this.edges.slice(i, i + 2).map((edge) =>
			[edge, 1 - height / highest].map((part) => (part * CHART_SIZE).toFixed(1)).join()));
		let floor = time.map(() => 0);
		for (const band of bands) {
			const ceiling = floor.map((below, i) => below + band.amounts[i]);
			band.shape = document.createElementNS(this.svg.namespaceURI, "polygon");
			band.shape.setAttribute("points", [...corners(ceiling), ...corners(floor).reverse()].join(" "));
			band.shape.setAttribute("class", band.colour);
			floor = ceiling;
		}
		this.svg.replaceChildren(...bands.map(({ shape }) => shape));
	}

	sampleAt({ clientX }) {
		const { left, width } = this.svg.getBoundingClientRect();
		return Math.max(this.edges.slice(0, -1).findLastIndex((edge) => edge <= (clientX - left) / width), 0);
	}
}
