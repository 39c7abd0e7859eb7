# %% [markdown]
# # Check your own model
#
# This notebook is in the percent format: run it as a script, or open it with Jupytext or an editor
# that reads `# %%` cells.
#
# A survey asks about smoking, and smokers are less likely to answer. Can the data say how many
# people smoke?

# %%
import symident

alone = symident.Model("smokes -> R_smokes", {"smokes": ["no", "yes"]})
result = alone.check("P(smokes=yes)")
print(result)

# %% [markdown]
# No: two laws give the same data. Anyone can recheck the pair, with none of the search that found
# it.

# %%
print(symident.verify(result))

# %% [markdown]
# The survey also records the region, which is tied to smoking and, we assume, has no other bearing
# on who answers. That is a shadow variable.

# %%
shadow = symident.Model("region -> smokes -> R_smokes", {"region": 3, "smokes": ["no", "yes"]})
print(shadow.check("P(smokes=yes)"))

# %% [markdown]
# The condition can fail. It does if smoking is equally common in every region.

# %%
same = [f"P(smokes=yes | region=0) = P(smokes=yes | region={k})" for k in (1, 2)]
print(shadow.check("P(smokes=yes)", known=same).verdict)

# %% [markdown]
# An assumption about the size of the selection would mend the first model too.

# %%
print(alone.check("P(smokes=yes)", known="OR(smokes, R_smokes) = 1/2"))
