# rattler-build build --recipe conda/recipe.yaml --channel conda-forge
package:
  name: pyepi
  version: 0.2.0

source:
  path: ..

build:
  number: 0
  script: python -m pip install . --no-deps --no-build-isolation
  python:
    version_independent: true  # built for the stable ABI
    entry_points:
      - pyepi = pyepi.cli:main

requirements:
  build:
    - ${{ compiler("c") }}
  host:
    - python 3.11.*
    - python-abi3
    - cython >=3.1
    - pip
    - setuptools >=77
  run:
    - python >=3.11
    - chardet >=7.4.1
    - click >=8.2
    - jinja2 >=3.1
    - lazy-loader >=0.4
    - matplotlib-base >=3.8.4
    - numpy >=2.0
    - pandas >=2.2.2
    - rich >=13
    - scipy >=1.13
    - psutil >=5.9.4
    - threadpoolctl >=3.5

tests:
  - script:
      - pyepi info
      - pyepi demo

about:
  summary: "Find variables that act together on an outcome: epistasis and clinical interactions"
  license: BSD-3-Clause
  license_file: LICENSE
