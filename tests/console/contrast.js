// Returns each text of the page that has less than 4.5:1 against what is behind it, as WCAG 2 measures it.
() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  // Painting the layers lets the browser do the mixing, whatever notation a colour has.
  const luminance = (layers) => {
    for (const colour of ["white", ...layers]) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte / 255 <= 0.04045 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const grounds = (element) =>
    element ? [...grounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];

  const seen = new Set();
  const faint = [];
  for (const element of document.body.querySelectorAll(":not(style, title, option)")) {
    const hasText = [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (!hasText && !element.placeholder) continue;
    const style = getComputedStyle(element, element.placeholder ? "::placeholder" : null);
    const layers = [...grounds(element), element instanceof SVGTextContentElement ? style.fill : style.color];
    if (seen.has(layers.join())) continue;
    seen.add(layers.join());
    const [darker, lighter] = [luminance(layers), luminance(layers.slice(0, -1))].sort((a, b) => a - b);
    const ratio = (lighter + 0.05) / (darker + 0.05);
    if (ratio < 4.5) faint.push(`${ratio.toFixed(2)}:1 in ${element.outerHTML.slice(0, 80)}`);
  }
  return faint;
}
