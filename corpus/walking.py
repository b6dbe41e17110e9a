"""The words of a tree, found without recursion."""

from nltk import Tree


def tagged_words(tree: Tree) -> list[tuple[str, str]]:
    """Each word with the label just above it, like `Tree.pos`."""
    pairs = []
    stack = [(tree.label(), iter(tree))]
    while stack:
        label, children = stack[-1]
        for child in children:
            if isinstance(child, str):
                pairs.append((child, label))
            elif len(child) == 1 and isinstance(word := next(iter(child)), str):
                pairs.append((word, child.label()))
            else:
                stack.append((child.label(), iter(child)))
                break
        else:
            stack.pop()
    return pairs


def words_of(tree: Tree) -> list[str]:
    return [word for word, _ in tagged_words(tree)]
