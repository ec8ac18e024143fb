// Stacks as data. Nothing here recurses or touches the document.
/* exported Forest */
"use strict";

// All the calling-context trees, end to end in flat arrays; in a comparison the old profile's come
// last. Parents precede their children, and a root's parent is -1.
class Forest {
	constructor(trees, compare) {
		this.trees = trees;
		this.compare = compare;
		this.size = 0;
		for (const tree of trees) {
			tree.start = this.size;
			this.size += tree.parent.length;
		}
		const firstOld = trees.find((tree) => tree.old);
		this.oldStart = firstOld ? firstOld.start : this.size;
		this.parent = new Int32Array(this.size).fill(-1);
		this.firstChild = new Int32Array(this.size).fill(-1);
		this.nextSibling = new Int32Array(this.size).fill(-1);
		this.functionOf = new Int32Array(this.size).fill(-1);
		this.functions = [];
		this.frameOf = new Int32Array(this.size).fill(-1);
		this.frames = []; // { id, file, line, inlined }, where `id` is the function's
		const ids = new Map();
		for (const tree of trees)
			this.addTree(tree, ids);
	}

	addTree(tree, ids) {
		const { start } = tree;
		const idOfFunction = tree.functions.map(([name, library, runtime]) => {
			// Two builds are matched by name alone, as their files may be named apart.
			const identity = this.compare ? name : `${name}\0${library}`;
			if (!ids.has(identity))
				ids.set(identity, this.functions.push({ name, library, runtime, identity, key: "" }) - 1);
			return ids.get(identity);
		});
		const firstFrame = this.frames.length;
		for (let i = 0; i < tree.frames.length; i += 4) {
			const [own, file, line, inlined] = tree.frames.slice(i, i + 4);
			this.frames.push({ id: idOfFunction[own - 1], file: tree.files[file - 1], line, inlined });
		}
		for (let index = 1; index < tree.parent.length; index++) {
			const node = start + index;
			const parent = start + tree.parent[index];
			this.parent[node] = parent;
			this.frameOf[node] = firstFrame + tree.frame[index] - 1;
			this.functionOf[node] = this.frames[this.frameOf[node]].id;
			this.nextSibling[node] = this.firstChild[parent];
			this.firstChild[parent] = node;
		}
	}

	isOld(node) {
		return node >= this.oldStart;
	}

	// Calls compare with samples.
	static valueIn(tree, value) {
		const other = { calls: "samples", samples: "calls" }[value];
		return !(value in tree.self) && other in tree.self ? other : value;
	}

	// A short word for a function that is the same in every report.
	keyOf(id) {
		const about = this.functions[id];
		if (!about.key) {
			let hash = 0x811c9dc5; // FNV-1a
			for (const letter of about.identity)
				hash = Math.imul(hash ^ letter.codePointAt(0), 0x1000193);
			about.key = (hash >>> 0).toString(36);
		}
		return about.key;
	}

	// Each node's own amount of a value, in some of the trees.
	weights(trees, value) {
		const weights = new Float64Array(this.size);
		for (const tree of trees)
			weights.set(tree.self[Forest.valueIn(tree, value)] || [], tree.start);
		return weights;
	}

	// The same for the stacks behind a row of a table, or for null behind all its rows.
	siteWeights({ siteLists }, row) {
		const weights = new Float64Array(this.size);
		for (const { row: rows, tree, node, amount } of siteLists) {
			for (let i = 0; i < node.length; i++) {
				if (!row || rows[i] === row.id)
					weights[this.trees[tree[i]].start + node[i]] += amount[i];
			}
		}
		return weights;
	}
}
