"""`python -m necker`."""

from necker.cli import main

if __name__ == "__main__":
    main()
