"""Notes name their series, and a report says when its model was chosen."""

from selection import load, search_many
from selection.persistence.migrations.untyped_text import is_manual_choice


def test_model_chosen_later_is_not_a_fair_holdout_test(result, render_page, tmp_path):
    text = render_page(result).text
    assert f"{result.recommended.name} was chosen before the holdout was opened" in text
    assert "fair test" in text
    chosen = load(result.choose("Drift").save(tmp_path / "run.sweepcast"))
    text = render_page(chosen).text
    assert "Drift was chosen after the holdout was opened" in text
    assert "chosen before" not in text
    assert "fair test" not in text
    assert is_manual_choice(chosen.recommended.reason)
    assert not is_manual_choice(result.recommended.reason)


def test_panel_model_chosen_later_is_not_a_fair_holdout_test(panel, render_page):
    assert "fair test" in render_page(panel).text
    assert "fair test" not in render_page(panel.choose("Drift")).text


def test_notes_name_their_series(sales, tmp_path):
    series = {"north": sales[:-1], "south": sales[:-1], "kiosk": sales[-16:-1]}
    panel = search_many(series, 6, spaces="theta", n_jobs=1)
    assert any(note.startswith("1 series (kiosk): The folds test") for note in panel.notes)
    updated = panel.update({"north": sales, "kiosk": sales[-16:]})
    notes = load(updated.save(tmp_path / "run.sweepcast")).notes
    assert "1 series (south) had no new data, and kept the earlier forecast." in notes
    assert any(note.endswith("another time than most for 1 series (south).") for note in notes)
