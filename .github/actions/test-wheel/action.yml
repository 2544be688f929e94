name: Test the wheel
description: Installs this system's wheel from dist/, and runs tests and a lesson on it.

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        rm -r pyadept pyadept_ext  # so that the installed copy is the one under test
        python -m pip download --no-index --no-deps --find-links dist --dest chosen pyadept
        python -m pip install chosen/*.whl pytest hypothesis python-flint \
          matplotlib ipython cython "ziglang~=0.17.1"
        python -c "import pyadept; pyadept.show_config()"
        python -m pytest -q -k "not stand_in" tests/kernels tests/backends \
          tests/test_{tensor,indexer,array_api,threads,hand_off,process,blas}.py
        python tools/lesson.py 05-memoryviews 06-speed
