function render({ model, el }) {
  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  let isDown = false;

  document.addEventListener("pointerdown", ({ target }) => {
    isDown = Boolean(el.closest(".hv-explorer")?.contains(target));
    if (isDown) model.send({ what: target.closest(".noUi-target") ? "slider" : "press" });
  }, options);
  for (const name of ["pointerup", "pointercancel"]) {
    document.addEventListener(name, () => {
      if (isDown) model.send({ what: "release" });
      isDown = false;
    }, options);
  }
  return () => listening.abort();
}

export default { render };
