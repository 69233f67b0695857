"""The rules of campaigns and evidence. `verbs` lists what sets each off."""
