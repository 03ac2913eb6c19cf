// Boxes in columns, joined by curves.

import { h, svg } from "./dom.js";

const [HEIGHT, ROW, GAP, MARGIN] = [52, 66, 44, 28];

/** Each box goes level with those it is joined to on its left, as far as there is room. */
function layOut(boxes, edges, widths) {
  const places = new Map();
  let x = MARGIN;
  for (const column of [...new Set(boxes.map((box) => box.column))].sort((a, b) => a - b)) {
    const level = ({ id }) => {
      const joined = edges.flatMap(
        ({ from, to }) => places.get(from === id ? to : to === id ? from : null) ?? [],
      );
      return joined.length ? Math.min(...joined.map((place) => place.y)) : MARGIN;
    };
    const wanted = boxes.filter((box) => box.column === column).map((box) => [box, level(box)]);
    const width = widths[column] ?? 232;
    let free = MARGIN;
    for (const [box, y] of wanted.sort((a, b) => a[1] - b[1])) {
      places.set(box.id, { x, y: Math.max(y, free), width });
      free = Math.max(y, free) + ROW;
    }
    x += width + GAP;
  }
  return places;
}

function curve(...ends) {
  const [left, right] = ends.sort((a, b) => a.x - b.x);
  const [from, to] = [left.y + HEIGHT / 2, right.y + HEIGHT / 2];
  if (left.x === right.x)
    return `M${left.x} ${from}C${left.x - 24} ${from} ${left.x - 24} ${to} ${left.x} ${to}`;
  const [start, bend] = [left.x + left.width, right.x - GAP / 2];
  return `M${start} ${from}H${right.x - GAP}C${bend} ${from} ${bend} ${to} ${right.x} ${to}`;
}

/** A box has an `id`, a `column` and an `element`. An edge has `from`, `to` and perhaps `dashed`. */
export function picture(boxes, edges, widths = []) {
  const places = layOut(boxes, edges, widths);
  const width = Math.max(0, ...[...places.values()].map((place) => place.x + place.width)) + MARGIN;
  const height = Math.max(0, ...[...places.values()].map((place) => place.y)) + HEIGHT + MARGIN;
  const drawn = edges.filter(({ from, to }) => places.has(from) && places.has(to));
  const paths = drawn.map(({ from, to, dashed }) =>
    svg(`path.${dashed ? "dashed" : ""}`, { d: curve(places.get(from), places.get(to)) }),
  );
  for (const { id, element } of boxes) {
    const { x, y, width } = places.get(id);
    Object.assign(element.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${width}px`,
      height: `${HEIGHT}px`,
    });
    const light = (on) => () =>
      drawn.forEach((edge, n) =>
        paths[n].classList.toggle("lit", on && [edge.from, edge.to].includes(id)),
      );
    for (const name of ["pointerenter", "focus"]) element.addEventListener(name, light(true));
    for (const name of ["pointerleave", "blur"]) element.addEventListener(name, light(false));
  }
  const size = { style: { width: `${width}px`, height: `${height}px` } };
  return h(
    ".canvas",
    h(
      ".picture",
      size,
      svg("svg", { width, height, "aria-hidden": "true" }, paths),
      boxes.map((box) => box.element),
    ),
  );
}

export function box({ href, sign, title, note, look = "" }) {
  return h(
    `${href ? "a" : "div"}.box.${look}`,
    { href, title, "data-key": href },
    sign,
    h(".lines", h("b.clip", title), h("small.clip", note)),
  );
}
