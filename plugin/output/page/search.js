// Finds the functions that match a search, in the boxes that are drawn and in those that are not.
/* exported Matches, Search */
"use strict";

// Part of a function's or a file's name in any letter case, or /regex/. `problem` says what is wrong with a regex.
class Search {
	constructor(text, { functions, frames }) {
		const part = text.trim();
		const lower = part.toLowerCase();
		this.problem = "";
		this.active = part !== "";
		this.test = (name) => this.active && name.toLowerCase().includes(lower);
		try {
			const regex = /^\/.+\/$/.test(part) && new RegExp(part.slice(1, -1));
			if (regex)
				this.test = (name) => regex.test(name);
		} catch (error) {
			this.problem = error.message;
			this.active = false;
		}
		this.matching = functions.map(({ name }) => this.test(name));
		for (const { id, file } of this.active ? frames : [])
			this.matching[id] = this.matching[id] || this.testFile(file);
	}

	// Not its folders, which most files share.
	testFile(file) {
		return Boolean(file) && this.test(file.slice(file.lastIndexOf("/") + 1));
	}
}

// A search's matches in one graph.
class Matches {
	constructor(graph, { matching }) {
		const { parent, functionOf, size } = graph.forest;
		this.graph = graph;
		this.matching = matching;
		// The weight of the stacks that hold a match, each stack once.
		this.sum = { size: 0, old: 0 };
		const fromRoot = new Uint8Array(size);
		for (let node = 0; node < size; node++) {
			if (parent[node] >= 0 && (fromRoot[parent[node]] || matching[functionOf[node]])) {
				fromRoot[node] = 1;
				graph.addWeight(this.sum, node);
			}
		}
		// By node: whether there is a match in it, or in the direction in which the graph is drawn.
		this.leads = graph.inverted ? fromRoot : this.towardsLeaves();
	}

	towardsLeaves() {
		const { forest: { parent, functionOf, size }, totals } = this.graph;
		const leads = new Uint8Array(size);
		for (let node = size - 1; node >= 0; node--) {
			if (parent[node] >= 0 && totals[node] && (leads[node] || this.matching[functionOf[node]]))
				leads[node] = leads[parent[node]] = 1;
		}
		return leads;
	}

	is(box) {
		return Boolean(this.matching[box.id]);
	}

	// Whether a box or any beneath it matches.
	holds({ members }) {
		for (let i = 0; i < members.length; i += 2) {
			if (this.leads[members[i]])
				return true;
		}
		return false;
	}

	// The next match after a box, depth first and round again, or the one before it. Null if none.
	next(from, backwards) {
		if (!this.sum.size)
			return null;
		let box = from;
		do
			box = backwards ? this.before(box) : this.after(box);
		while (!this.is(box));
		return box;
	}

	// The first box that holds a match among a box's children, from an index in a direction.
	among(parent, index, step) {
		const children = this.graph.children(parent);
		for (let i = step < 0 ? Math.min(index, children.length - 1) : index; children[i]; i += step) {
			if (this.holds(children[i]))
				return children[i];
		}
		return null;
	}

	after(from) {
		let found = this.among(from, 0, 1);
		for (let box = from; !found && box.parent; box = box.parent)
			found = this.among(box.parent, box.index + 1, 1);
		return found || this.graph.root;
	}

	before(from) {
		let box = from.parent ? this.among(from.parent, from.index - 1, -1) : from;
		if (!box)
			return from.parent;
		for (let last = box; last; last = this.among(box, Infinity, -1))
			box = last;
		return box;
	}
}
