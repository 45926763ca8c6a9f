export const element = (id) => document.getElementById(id);
export const percent = (share) => `${share * 100}%`;
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** Children are nodes or text, never markup. */
export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function onClick(id, action) {
  element(id).addEventListener("click", (event) => {
    // After a click, Space should play and not press the button again. A keyboard's focus stays.
    if (event.detail) event.currentTarget.blur();
    action();
  });
}
