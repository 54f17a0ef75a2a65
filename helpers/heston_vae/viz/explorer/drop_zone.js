const PART = 4_000_000;

function render({ model, el }) {
  el.innerHTML = `<label class="hv-drop"><span>Drop a file of quotes here, or click to choose one</span>
    <input type="file" hidden></label>`;
  const [zone, text, input] = ["label", "span", "input"].map((tag) => el.querySelector(tag));

  async function send(file) {
    if (!file) return;
    const limit = model.get("limit");
    text.textContent = file.size > limit ? `${file.name} is over the limit of ${limit / 1e6} MB` : file.name;
    for (let number = 0; file.size <= limit && number * PART <= file.size; number++) {
      const content = await file.slice(number * PART, (number + 1) * PART).arrayBuffer();
      model.send({ name: file.name, number, is_last: (number + 1) * PART > file.size }, undefined, [content]);
    }
    input.value = "";
  }

  input.onchange = () => send(input.files[0]);
  zone.ondragover = zone.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") send(event.dataTransfer.files[0]);
  };
}

export default { render };
