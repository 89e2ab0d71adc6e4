# From a checkout: micromamba create -f envs/metalloy.yaml (or conda env create -f).
# conda-forge brings Python and the compiled numerical libraries; pip brings metalloy and the rest.
name: metalloy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.14
  - numpy
  - scipy
  - pip
  - pip:
      - ..
