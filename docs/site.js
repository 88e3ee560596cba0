// The search takes a leading hyphen as "without this word", so a pasted --option would find nothing.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  const query = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
  if (query !== target.value) target.value = query;
});
