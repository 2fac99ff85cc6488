"""The parts of a body, found from its tree alone."""

from skeljax.skeleton import Skeleton


def parts_of(skeleton: Skeleton) -> list[list[int]]:
    """Connected sets of joints, each listed from the centre outwards. The first is the trunk.

    A branch is a part if it has three joints, or an eighth of them all. A long chain is cut after
    a third of them all. Stored Fisher heads depend on these rules.

    >>> from skeljax.skeleton import load_skeleton
    >>> body = load_skeleton("ntu25")
    >>> [body.joints[part[0]] for part in parts_of(body)]
    ['spine_shoulder', 'left_shoulder', 'right_shoulder', 'left_hip', 'right_hip']
    """
    children: list[list[int]] = [[] for _ in skeleton.joints]
    least = min(3, len(skeleton) / 8)
    for joint, parent in skeleton.edges:
        children[parent].append(joint)
    limbs: list[list[int]] = []

    def remainder(joint: int) -> list[int]:
        """The joint, and those beyond it that are in no limb."""
        own = [joint]
        for branch in map(remainder, children[joint]):
            if len(branch) >= (least if len(children[joint]) > 1 else len(skeleton) / 3):
                limbs.append(branch)
            else:
                own += branch
        return own

    trunk = remainder(skeleton.centre)
    return [trunk, *sorted(limbs)]
