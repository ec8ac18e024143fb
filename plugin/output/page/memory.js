// The account over time: resident memory, with a band for each of its parts.
/* global Chart, byId, element, formatSize, formatTime */
/* exported Memory */
"use strict";

class Memory {
	constructor() {
		this.chart = new Chart(byId("memory-chart"), (at) => this.describe(at));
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
		this.totals = time.map((_, i) => parts.reduce((sum, { over }) => sum + over[i], 0));
		const bands = parts.map(({ over }, index) => ({ amounts: over, colour: `band${index}` }));
		this.chart.draw(time, bands, Math.max(...this.totals, 1));
		byId("memory-parts").replaceChildren(...parts.flatMap(({ name, resident, over }, index) => (resident || over.some(Boolean) ?
			element("span", "plain", element("i", `band${index}`), `${name} ${formatSize(resident)}`) : [])));
		const total = parts.reduce((sum, { resident }) => sum + resident, 0);
		byId("memory-total").textContent = `Resident${command ? ` in ${command}` : ""}, ${formatSize(total)}`;
		byId("memory-recorder").textContent = `+ ${formatSize(recorder)} recorder`;
	}

	describe(at) {
		const { time, parts } = this.memory;
		const lines = parts.map(({ name, over }) => element("div", "", `${formatSize(over[at])} ${name}`));
		return [element("b", "", `At ${formatTime(time[at])}: ${formatSize(this.totals[at])} resident`), ...lines];
	}
}
